// What rank 0 tells a host, and what it hears back. All ranks run the same build, so structs travel as they are.
#pragma once

#include <chrono>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "base/clock.h"
#include "cli/driver/comm.h"
#include "cli/fixed_text.h"
#include "cli/survey/plan.h"

namespace braid::cli::survey {

enum class Step {
  list,     ///< The answer is an Inventory.
  prepare,  ///< Start the plugin on a NIC, and listen if it is to receive.
  run,
};

/// A letter holds orders of one step, which the host obeys all at once. An empty letter ends the survey.
struct Order {
  /// How long the host waits for it.
  Duration limit() const {
    constexpr double kListingSeconds = 60;
    const double limits[] = {kListingSeconds, 4 * plan.timeout_seconds, plan.seconds + plan.timeout_seconds};
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(limits[static_cast<size_t>(step)]));
  }

  Step step = Step::list;
  Plan plan;
  uint32_t nic = 0;
  bool sends = false;
  bool on_gpu = false;  ///< To run: both ends can reach a GPU.
  Handle handle{};      ///< The receiver's, for the sender.
};

struct Reply {
  Handle handle{};
  double rate = 0;  ///< At the receiver, in GB/s.
  bool timed_out = false;
  int gpu = -1;  ///< To prepare: the GPU that it can reach, if any.
  Text<120> why_host;
  Text<400> error;
};

template <class Item>
std::string pack(const std::vector<Item>& items) {
  static_assert(std::is_trivially_copyable_v<Item>);
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

template <class Item>
std::vector<Item> unpack(const std::string& bytes) {
  std::vector<Item> items(bytes.size() / sizeof(Item));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), items.size() * sizeof(Item));
  return items;
}

}  // namespace braid::cli::survey
