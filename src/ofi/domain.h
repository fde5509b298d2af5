#pragma once

#include <tuple>

#include "core/registrations.h"
#include "ofi/newer.h"
#include "ofi/provider.h"

namespace braid::ofi {

/// A NIC as one transport has opened it. The provider does the locking, so registering holds no lock of braid's.
class Domain {
 public:
  Domain(const Offer& offered, const Interface& interface, uint32_t traffic_class);

  fid_fabric* fabric() const { return fabric_.get(); }
  fid_domain* get() const { return domain_.get(); }
  fi_info& info() const { return *info_; }
  /// What to ask of fi_endpoint and of fi_cq_open for an endpoint with this duty.
  Owned<fi_info> info_for(Duty duty) const;
  size_t completions_for(Duty duty) const;
  bool has_mode(int memory_mode) const { return (info_->domain_attr->mr_mode & memory_mode) != 0; }
  /// "host/NIC".
  const std::string& where() const { return where_; }

  /// Where regions belong to an endpoint, it is bound to `anchor`, which must outlive it.
  Owned<fid_mr> register_memory(const Memory& memory, uint64_t access, fid_ep* anchor) const;
  /// The same for payload, shared if it can be with whoever holds that very range.
  std::shared_ptr<fid_mr> share(const Memory& memory, fid_ep* anchor);
  /// What a peer calls the first byte.
  uint64_t address_of(const Memory& memory) const;
  /// What a post must pass with a buffer in this region.
  void* descriptor(fid_mr* region) const { return has_mode(FI_MR_LOCAL | FI_MR_HMEM) ? fi_mr_desc(region) : nullptr; }

  const Offer& offer;

 private:
  bool by_dmabuf(const Memory& memory) const { return offer.dmabuf && memory.dmabuf >= 0; }

  std::string where_;
  Owned<fi_info> info_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Registrations<std::tuple<std::byte*, size_t, bool, bool>, fid_mr> shared_;
};

}  // namespace braid::ofi
