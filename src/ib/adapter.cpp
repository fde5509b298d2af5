#include "ib/adapter.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>

#include "host/gpu.h"

namespace braid::ib {
namespace {

constexpr int kDirectAccess = 1;

/// Whether a registration of descriptor -1 got as far as looking at it.
bool probe_passed(ibv_mr* result) { return result == nullptr && errno != EOPNOTSUPP && errno != EPROTONOSUPPORT; }

}  // namespace

Adapter::Adapter(ibv_device& device, const BackendOptions& options, const Verbs& plain, const Dialect& dialect)
    : verbs_(plain),
      settings_(options.settings),
      name_(device.name),
      where_(options.host + "/" + name_),
      sysfs_(device.ibdev_path),
      context_(own(dialect.verbs.open_device(&device), dialect.verbs.close_device, "open the device", where_)),
      pd_(own(plain.alloc_pd(context_.get()), plain.dealloc_pd, "make a protection domain", where_)),
      factory_(dialect.open(context_.get(), settings_)),
      plain_queues_(make_rc(plain, context_.get(), settings_)) {
  if (plain.query_device(context_.get(), &limits_) != 0) throw_errno("query the device", where_);
  checked(::fcntl(context_->async_fd, F_SETFL, O_NONBLOCK), "watch a verbs device's events");
  if (*settings_.ib_data_direct != 0) find_direct_link(device);
}

void Adapter::find_direct_link(ibv_device& device) {
  int (*get_path)(ibv_context*, char*, size_t) = nullptr;
  std::array<char, PATH_MAX> path{};
  if (find_in_mlx5(device, get_path, "mlx5dv_get_data_direct_sysfs_path") &&
      find_in_mlx5(device, register_direct_, "mlx5dv_reg_dmabuf_mr") && takes_dmabuf() &&
      get_path(context_.get(), path.data(), path.size() - 1) == 0)
    direct_path_ = sysfs_root(*this).string() + path.data();
}

std::optional<ibv_port_attr> Adapter::query_port(uint8_t port) const {
  ibv_port_attr attributes{};
  return verbs_.query_port(context_.get(), port, &attributes) == 0 ? std::optional(attributes) : std::nullopt;
}

std::optional<ibv_port_attr> Adapter::active_port(uint8_t port) const {
  const auto attributes = query_port(port);
  return attributes && attributes->state == IBV_PORT_ACTIVE ? attributes : std::nullopt;
}

// In a container the entries of other namespaces are empty, or their types cannot be read.
std::optional<Gid> Adapter::read_gid(uint8_t port, int index, bool infiniband) const {
  ibv_gid raw{};
  if (verbs_.query_gid(context_.get(), port, index, &raw) != 0) return {};
  Gid gid{index, std::to_array(raw.raw)};
  if (raw.global.interface_id == 0 && (raw.global.subnet_prefix == 0 || is_link_local(gid.address))) return {};
  if (infiniband) return gid;
  std::string type;
  std::ifstream file(sysfs_ / formatted("ports/{}/gid_attrs/types/{}", port, index));
  if (!std::getline(file, type)) return {};
  gid.version2 = type.starts_with("RoCE v2");
  return gid;
}

std::vector<Gid> Adapter::read_gids(uint8_t port, const ibv_port_attr& attributes) const {
  // An address vector has a byte for the index.
  const int entries = std::min(attributes.gid_tbl_len, UINT8_MAX + 1);
  std::vector<Gid> table;
  for (int index = 0; index < entries; ++index)
    if (const auto gid = read_gid(port, index, attributes.link_layer != IBV_LINK_LAYER_ETHERNET)) table.push_back(*gid);
  return table;
}

int Adapter::megabits(uint8_t port) const {
  uint64_t hundreds = 0;
  if (verbs_.query_port_speed != nullptr && verbs_.query_port_speed(context_.get(), port, &hundreds) == 0 &&
      hundreds > 0)
    return static_cast<int>(hundreds * 100);
  double gigabits = 0;
  std::ifstream(sysfs_ / formatted("ports/{}/rate", port)) >> gigabits;
  return gigabits > 0 ? static_cast<int>(gigabits * 1000) : kUnknownMegabits;
}

bool Adapter::takes_dmabuf() const {
  return *settings_.dmabuf != 0 && verbs_.reg_dmabuf_mr != nullptr &&
         probe_passed(verbs_.reg_dmabuf_mr(pd(), 0, 0, 0, -1, 0));
}

Owned<ibv_mr> Adapter::register_buffer(std::span<std::byte> bytes) const {
  return own(verbs_.reg_mr(pd(), bytes.data(), bytes.size(), reinterpret_cast<uintptr_t>(bytes.data()),
                           IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
             verbs_.dereg_mr, "register a frame ring", where_);
}

Owned<ibv_mr> Adapter::register_payload(const Memory& memory, bool direct, bool relaxed) const {
  int access = relaxed && *settings_.ib_relaxed != 0 ? IBV_ACCESS_RELAXED_ORDERING : 0;
  // A kernel before 6.2 can pin a read-only range of a GPU's addresses as zeroed host pages, and then never asks the
  // peer-memory client. A request to write fails there, as it must.
  if (memory.on_gpu) access |= IBV_ACCESS_LOCAL_WRITE;
  if (memory.written_by_peer)
    access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | (memory.on_gpu ? IBV_ACCESS_REMOTE_READ : 0);
  const auto address = reinterpret_cast<uintptr_t>(memory.bytes.data());
  const std::string doing = formatted("register {} bytes of {} memory{}", memory.bytes.size(),
                                      memory.on_gpu ? "GPU" : "host", memory.dmabuf >= 0 ? " by DMA-BUF" : "");
  if (memory.dmabuf < 0)
    return own(verbs_.reg_mr(pd(), memory.bytes.data(), memory.bytes.size(), address, access), verbs_.dereg_mr, doing,
               where_);

  // NCCL's offset is that of the first page, and RCCL's that of the first byte.
  const auto page = static_cast<uintptr_t>(::sysconf(_SC_PAGESIZE));
  const uint64_t offset = memory.dmabuf_offset / page * page;
  const uint64_t start = address / page * page;
  const size_t length = address - start + memory.bytes.size();
  ibv_mr* made = nullptr;
  errno = EOPNOTSUPP;
  if (direct)
    made = register_direct_(pd(), offset, length, start, memory.dmabuf, access, kDirectAccess);
  else if (verbs_.reg_dmabuf_mr != nullptr)
    made = verbs_.reg_dmabuf_mr(pd(), offset, length, start, memory.dmabuf, access);
  return own(made, verbs_.dereg_mr, doing, where_);
}

std::shared_ptr<ibv_mr> Adapter::share(const Memory& memory, bool direct, bool relaxed) {
  direct = direct && memory.dmabuf >= 0;
  const Key key{memory.bytes.data(), memory.bytes.size(), memory.written_by_peer, memory.on_gpu, direct, relaxed};
  return registrations_.share(key, [&] { return register_payload(memory, direct, relaxed); });
}

const FlushPage* Adapter::flush_page_for(const Memory& memory) {
  const host::Gpu* gpu = *settings_.ib_flush_page != 0 ? host::Gpu::find() : nullptr;
  const auto ordinal = gpu != nullptr ? gpu->device_of(memory.bytes.data()) : std::nullopt;
  if (!ordinal) return nullptr;
  const std::lock_guard lock(flush_pages_mutex_);
  if (const auto known = flush_pages_.find(*ordinal); known != flush_pages_.end()) return &known->second;
  const auto page = gpu->flush_page(*ordinal, memory.dmabuf >= 0);
  if (!page) return nullptr;
  Owned<ibv_mr> registration =
      register_payload({page->bytes, true, true, page->dmabuf, page->dmabuf_offset}, false, false);
  return &flush_pages_.emplace(*ordinal, FlushPage{page->bytes.data(), std::move(registration)}).first->second;
}

// A queue pair's own events need no more than this, because its work requests are flushed as well.
uint64_t Adapter::failures(uint8_t port) {
  for (ibv_async_event event{}; verbs_.get_async_event(context_.get(), &event) == 0; verbs_.ack_async_event(&event)) {
    if (event.event_type == IBV_EVENT_PORT_ERR) ++failures_[static_cast<uint8_t>(event.element.port_num)];
    if (event.event_type == IBV_EVENT_DEVICE_FATAL || event.event_type == IBV_EVENT_CQ_ERR) ++failures_[kDevice];
  }
  return failures_[kDevice] + (port == kDevice ? 0 : failures_[port].load());
}

}  // namespace braid::ib
