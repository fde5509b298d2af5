#pragma once

#include <vector>

#include "core/identity.h"

namespace braid {

struct NicPair {
  size_t local;
  size_t remote;
  bool operator==(const NicPair&) const = default;
};

bool neighbours(const Nic& a, const Nic& b);
bool by_overlay(const Nic& a, const Nic& b);
/// The speed of a pair. That of a bridge or a tunnel is unknown, and counts as none.
int megabits_of(const Nic& a, const Nic& b);

/// Pairs NICs that should reach each other, so that each has a partner and the load is even. NICs that share a subnet
/// are paired if any do; otherwise the network is taken to be routed. Empty if the ends share no kind of address.
std::vector<NicPair> pair_nics(const std::vector<Nic>& local, const std::vector<Nic>& remote);

/// Addresses only say in which order to try the pairs. Probes decide.
struct RailPlan {
  /// Those of the two devices, then the likely standbys, then all the rest.
  std::vector<NicPair> pairs;
  size_t own = 0;
  size_t likely = 0;  ///< Counts the own too.
};

/// The ends must call it with the same order of arguments to get the same order of rails.
RailPlan plan_rails(const Identity& local, const Identity& remote);

}  // namespace braid
