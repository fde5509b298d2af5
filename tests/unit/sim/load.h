#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/log.h"
#include "unit/sim/pair.h"

namespace braid::sim {

/// Two nodes with traffic in both directions that never ends, and what they have logged.
class Load : public Pair {
 public:
  explicit Load(const NodeSpec& spec) : Load(spec, spec) {}
  Load(const NodeSpec& first, const NodeSpec& second) : Pair(first, second) {
    warnings().clear();
    log::set_sink([](log::Level level, const char* line) {
      if (level == log::Level::warning) warnings().emplace_back(line);
    });
  }

  /// Returns the longest time in which some stream completed nothing.
  Duration keep_busy(Duration duration) {
    std::array<Time, kLanes> moved;
    moved.fill(world.now);
    Duration longest{};
    wait_until([&, end = world.now + duration] {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        if (advance(lane)) moved[lane] = world.now;
        longest = std::max(longest, world.now - moved[lane]);
      }
      // Fewer calls for each second make minutes affordable.
      world.now += std::chrono::milliseconds(1);
      return world.now >= end;
    });
    return longest;
  }

  /// The chunks that node a sends by one of its NICs in this time.
  size_t chunks_by(size_t nic, Duration duration = std::chrono::milliseconds(200)) {
    const size_t before = world.fabric.nic(0, nic).chunks_sent;
    keep_busy(duration);
    return world.fabric.nic(0, nic).chunks_sent - before;
  }

  static size_t logged(std::string_view words) {
    return std::ranges::count_if(warnings(),
                                 [&](const std::string& line) { return line.find(words) != std::string::npos; });
  }
  static std::vector<std::string>& warnings() {
    static std::vector<std::string> lines;
    return lines;
  }

  size_t message_bytes = 4096;

 private:
  static constexpr size_t kLanes = 4;

  bool advance(size_t lane) {
    std::optional<Stream>& stream = lanes_[lane];
    if (!stream) stream.emplace(world, lane % 2 == 0 ? a : b, lane % 2 == 0 ? b : a, Plan::uniform(200, message_bytes));
    const size_t before = stream->receiver().done();
    for (Caller* caller : {&stream->sender(), &stream->receiver()}) {
      if (!caller->node().stopped) caller->step(2);
      if (caller->error()) throw Violation(caller->describe());
    }
    const bool moved = stream->receiver().done() > before;
    if (stream->finished()) {
      stream->sender().close();
      stream->receiver().close();
      stream.reset();
    }
    return moved;
  }

  std::array<std::optional<Stream>, kLanes> lanes_;
};

}  // namespace braid::sim
