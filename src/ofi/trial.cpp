#include "ofi/trial.h"

#include <rdma/fi_rma.h>

namespace braid::ofi {

Trial::Trial(Offer& offer) : offer_(offer), domain_(offer, offer.interfaces.front(), FI_TC_UNSPEC) {
  endpoint_.create();
}

bool Trial::set(int option, bool value) {
  if (fi_setopt(&endpoint_.get()->fid, FI_OPT_ENDPOINT, option, &value, sizeof value) != 0) return false;
  offer_.options.push_back({option, value});
  return true;
}

std::optional<bool> Trial::leaves_to_nic(int option) const {
  bool value = true;
  size_t length = sizeof value;
  if (fi_getopt(&endpoint_.get()->fid, FI_OPT_ENDPOINT, option, &value, &length) != 0) return {};
  return !value;
}

// The kind of memory is refused before the range is looked at.
bool Trial::registers_rocr() const {
  Padded<fi_mr_attr> attributes;
  const iovec nothing{&attributes, 0};
  attributes.known.mr_iov = &nothing;
  attributes.known.iov_count = 1;
  attributes.known.access = FI_RECV;
  attributes.known.iface = FI_HMEM_ROCR;
  fid_mr* region = nullptr;
  const int result = fi_mr_regattr(domain_.get(), &attributes.known, 0, &region);
  if (result == 0) fi_close(&region->fid);
  return result != -FI_ENOSYS;
}

bool Trial::writes_with_data() {
  endpoint_.enable();
  const auto word = std::make_unique<std::array<std::byte, 2>>();
  const Memory memory{*word};
  const Owned<fid_mr> region = domain_.register_memory(memory, FI_WRITE | FI_REMOTE_WRITE, endpoint_.get());
  const fi_addr_t self = endpoint_.insert(endpoint_.name());
  const auto write = [&](void* context) {
    return fi_writedata(endpoint_.get(), &word->back(), 1, domain_.descriptor(region.get()), 0, self,
                        domain_.address_of(memory), fi_mr_key(region.get()), context);
  };
  bool posted = false;
  std::optional<bool> worked;
  for (const Time deadline = read_clock() + std::chrono::seconds(10); !worked && read_clock() < deadline;) {
    posted = posted || endpoint_.post({Event::Kind::chunk_sent}, write);
    endpoint_.reap();
    endpoint_.dispatch([&](const Event& event) {
      if (event.kind == Event::Kind::chunk_sent) worked = event.error == nullptr;
    });
  }
  return worked.value_or(false);
}

}  // namespace braid::ofi
