#include "ib/gid.h"

#include <tuple>

#include "base/error.h"

namespace braid::ib {

GidWishes::GidWishes(const Settings& settings) : index_(settings.ib_gid_index), ipv4_(wants_ipv4(settings.ib_family)) {
  if (ipv4_) given_ = "NCCL_IB_ADDR_FAMILY=" + settings.ib_family;
  if (!settings.ib_range.empty()) {
    given_ = formatted("NCCL_IB_ADDR_RANGE={:.80}", settings.ib_range);
    range_ = parse_subnet(settings.ib_range);
    if (!range_)
      throw Error(Fault::usage, "{} is not valid; set it to a subnet such as 10.1.0.0/16, or unset it", given_);
    if (ipv4_ && *ipv4_ != is_ipv4(range_->ip))
      throw Error(Fault::usage, "{} is not of NCCL_IB_ADDR_FAMILY={}; unset one of them", given_, settings.ib_family);
    ipv4_ = is_ipv4(range_->ip);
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
