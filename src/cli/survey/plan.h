#pragma once

#include <cstdint>

#include "cli/driver/memory_choice.h"

namespace braid::cli::survey {

/// What to measure, and how to judge it. Rank 0's holds for all.
struct Plan {
  bool all_pairs = false;
  uint64_t message_bytes = 1 << 20;
  double seconds = 0.5;
  double timeout_seconds = 5;
  double tolerance_percent = 30;
  double expected = 0;  ///< GB/s, or 0 to compare the NICs with each other.
  MemoryChoice memory;

  /// The share of the reference below which a transfer is slow.
  double least_share() const { return 1 - tolerance_percent / 100; }
};

}  // namespace braid::cli::survey
