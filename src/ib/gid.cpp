#include "ib/gid.h"

#include <tuple>

#include "base/format.h"

namespace braid::ib {

GidWishes::GidWishes(const Settings& settings) : index_(settings.ib_gid_index), ipv4_(wants_ipv4(settings.ib_family)) {
  if (ipv4_) given_ = "NCCL_IB_ADDR_FAMILY=" + settings.ib_family;
  // NCCL ignores a range that is not of the family.
  if (const auto range = parse_subnet(settings.ib_range);
      range && ipv4_.value_or(is_ipv4(range->ip)) == is_ipv4(range->ip)) {
    given_ = formatted("NCCL_IB_ADDR_RANGE={:.80}", settings.ib_range);
    range_ = range;
    ipv4_ = is_ipv4(range->ip);
  }
  if (index_) given_ = formatted("NCCL_IB_GID_INDEX={}", *index_);
}

std::optional<Gid> GidWishes::choose(std::span<const Gid> table) const {
  const auto allowed = [&](const Gid& gid) {
    if (index_) return static_cast<uint64_t>(gid.index) == *index_;
    return (!ipv4_ || *ipv4_ == is_ipv4(gid.address)) &&
           (!range_ || same_subnet(gid.address, range_->ip, range_->prefix));
  };
  // Routers carry neither link-local addresses nor version 1.
  const auto merit = [](const Gid& gid) {
    return std::tuple(!is_link_local(gid.address), gid.version2, is_ipv4(gid.address));
  };
  std::optional<Gid> best;
  for (const Gid& gid : table)
    if (allowed(gid) && (!best || merit(gid) > merit(*best))) best = gid;
  return best;
}

}  // namespace braid::ib
