// How a test describes a stand-in. The stand-ins link nothing of braid's.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace braid::standin {

/// Empty if it is not set.
inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline uint64_t chosen_seed() {
  const std::string seed = variable("STANDIN_SEED");
  return seed.empty() ? 1 : std::strtoull(seed.c_str(), nullptr, 0);
}

}  // namespace braid::standin
