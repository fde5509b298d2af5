#pragma once

#include <cstddef>
#include <cstdint>

namespace braid::sim {

/// What a run went through.
struct Outcome {
  size_t finished = 0;  ///< Connections, like failed.
  size_t failed = 0;
  size_t cuts = 0;
  size_t swallowed_arrivals = 0;
};

/// Draws nodes, hazards, connections and faults from the seed, and runs until every connection is closed. Throws a
/// Violation if an invariant breaks.
Outcome run_scenario(uint64_t seed, bool fences_hold = true);

}  // namespace braid::sim
