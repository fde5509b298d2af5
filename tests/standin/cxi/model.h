// What the environment says of the NICs. `with-device` lists the variables.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace braid::standin::cxi {

constexpr uint32_t kMostNics = 8;
constexpr uint32_t kPidBits = 9;
constexpr uint16_t kVni = 10;

struct Model {
  std::string folder;
  size_t nics;
  std::string no_vni;
  size_t endpoints;
  size_t entries;
  size_t pinned_bytes;
  size_t contiguous_bytes;
  Duration patience;
  std::chrono::microseconds busy_period;
};

const Model& model();

/// The fabric calls cxi0 NIC 1.
inline std::string name_of(uint32_t nic) { return "cxi" + std::to_string(nic - 1); }

/// Ends the process, for a rule that was broken or a use that is not modelled.
[[noreturn]] void breach(const char* what);

}  // namespace braid::standin::cxi
