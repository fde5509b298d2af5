#include "tcp/domain.h"

namespace braid::ofi {
namespace {

Completion translate(const fi_cq_data_entry& entry) {
  using enum Completion::Kind;
  const auto context = reinterpret_cast<uintptr_t>(entry.op_context);
  if ((entry.flags & FI_RECV) == 0)
    return (entry.flags & FI_REMOTE_CQ_DATA) != 0 ? unpack(written, entry.data, 0) : unpack(sent, context, 0);
  if ((entry.flags & FI_TAGGED) != 0) return unpack(received_tagged, context, entry.len);
  // A frame that was meant for another endpoint is passed on empty, which no frame is.
  Completion frame = unpack(received, context, entry.len);
  if ((entry.flags & FI_REMOTE_CQ_DATA) == 0 || entry.data != pack(frame.endpoint, 0)) frame.length = 0;
  return frame;
}

}  // namespace

Domain::Domain(fi_info& info, bool waitable)
    : fabric_(make<fid_fabric>("fi_fabric", [&](auto out) { return fi_fabric(info.fabric_attr, out, nullptr); })),
      domain_(make<fid_domain>("fi_domain", [&](auto out) { return fi_domain(fabric_.get(), &info, out, nullptr); })) {
  fi_cq_attr attributes{.size = 4096, .format = FI_CQ_FORMAT_DATA, .wait_obj = waitable ? FI_WAIT_FD : FI_WAIT_NONE};
  queue_ = make<fid_cq>("fi_cq_open", [&](auto out) { return fi_cq_open(domain_.get(), &attributes, out, nullptr); });
}

int Domain::wait_fd() const {
  int fd = -1;
  require(fi_control(&queue_->fid, FI_GETWAIT, &fd), "FI_GETWAIT");
  return fd;
}

Owned<fid_mr> Domain::register_memory(std::span<std::byte> memory, uint64_t key) {
  return make<fid_mr>("fi_mr_reg", [&](auto out) {
    return fi_mr_reg(domain_.get(), memory.data(), memory.size(), FI_REMOTE_WRITE, 0, key, 0, out, nullptr);
  });
}

size_t Domain::read(Batch& batch, bool& more) {
  std::array<fi_cq_data_entry, std::tuple_size_v<Batch> - 1> entries;
  const ssize_t result = fi_cq_read(queue_.get(), entries.data(), entries.size());
  more = result == -FI_EAVAIL || result == static_cast<ssize_t>(entries.size());
  if (result == -FI_EAGAIN) return 0;
  size_t count = 0;
  for (; static_cast<ssize_t>(count) < result; ++count) batch[count] = translate(entries[count]);

  // A read stops short at an error, and others may lie behind that.
  if (fi_cq_err_entry error{}; fi_cq_readerr(queue_.get(), &error, 0) == 1) {
    batch[count] = unpack(Completion::Kind::failed, reinterpret_cast<uintptr_t>(error.op_context), 0);
    batch[count++].value = static_cast<uint32_t>(error.err);
    more = true;
  }
  return count;
}

}  // namespace braid::ofi
