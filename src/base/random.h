#pragma once

#include <sys/random.h>

#include <cstdint>

#include "base/error.h"

namespace braid {

/// A number that nobody can guess. std::random_device may use an instruction that takes 50 µs under a hypervisor.
inline uint64_t random_number() {
  uint64_t number = 0;
  checked(::getentropy(&number, sizeof number), "get a random number");
  return number;
}

/// Where a counter starts whose values no other process may share or guess. It has 63 bits, so the counter never wraps.
inline uint64_t random_start() { return random_number() >> 1; }

}  // namespace braid
