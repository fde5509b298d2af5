#pragma once

#include <vector>

#include "core/backend.h"

namespace braid {

struct NicPair {
  size_t local;
  size_t remote;
  bool operator==(const NicPair&) const = default;
};

/// Pairs NICs that can reach each other, so that each has a partner and the load is even. NICs that share a subnet
/// are paired if any do; otherwise the network is taken to be routed. Empty if the ends share no kind of address.
std::vector<NicPair> pair_nics(const std::vector<Nic>& local, const std::vector<Nic>& remote);

}  // namespace braid
