#pragma once

#include <vector>

#include "core/identity.h"

namespace braid {

struct NicPair {
  size_t local;
  size_t remote;
  bool operator==(const NicPair&) const = default;
};

/// Pairs NICs that can reach each other, so that each has a partner and the load is even. NICs that share a subnet
/// are paired if any do; otherwise the network is taken to be routed. Empty if the ends share no kind of address.
std::vector<NicPair> pair_nics(const std::vector<Nic>& local, const std::vector<Nic>& remote);

struct RailPlan {
  std::vector<NicPair> pairs;  ///< Those of the two devices, then those to fall back on.
  size_t own = 0;
};

/// The ends must call it with the same order of arguments to get the same order of rails.
RailPlan plan_rails(const Identity& local, const Identity& remote);

}  // namespace braid
