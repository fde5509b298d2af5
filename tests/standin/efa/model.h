// What kind of NIC is emulated. `with-device` describes the variables that choose it.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "standin/efa/control.h"
#include "standin/efa/efadv.h"

namespace braid::efa_device {

constexpr uint32_t kMostNics = 8;
constexpr uint32_t kMostSends = 4096;
constexpr uint32_t kMostReceives = 32768;
constexpr uint32_t kMostCompletions = 32768;
constexpr uint16_t kMostSendSegments = 2;
constexpr uint16_t kMostReceiveSegments = 3;
constexpr uint16_t kInlineBytes = 32;
constexpr uint32_t kMostSendBytes = 8928;
constexpr uint32_t kMostRdmaBytes = 1 << 30;

struct Generation {
  std::string_view name;
  uint32_t part;
  uint32_t capabilities;
  bool lines_in_order = false;
};

struct Model {
  struct Fault {
    uint32_t nic;
    Health health;
    uint32_t after;
  };

  std::string folder;
  Generation generation;
  uint32_t nics;
  uint32_t reorder_percent;
  /// How long a NIC tries to reach a dead one.
  std::chrono::milliseconds patience;
  std::optional<Fault> fault;

  bool has(uint32_t capability) const { return (generation.capabilities & capability) != 0; }
};

const Model& model();

/// The value of a variable of `with-device` that holds a number.
uint32_t number_from(const char* variable, uint32_t otherwise);

/// Ends the process, for what hardware would answer with silent damage, and for what cannot be emulated.
[[noreturn]] void fatal(const std::string& what);

/// How the calls of verbs that return a pointer fail.
inline std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

}  // namespace braid::efa_device
