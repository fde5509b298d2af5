#pragma once

#include <cstdint>
#include <random>

namespace braid {

/// Where a counter starts whose values no other process may share or guess. It has 63 bits, so the counter never wraps.
inline uint64_t random_start() {
  std::random_device random;
  return uint64_t{random()} << 31 ^ random();
}

}  // namespace braid
