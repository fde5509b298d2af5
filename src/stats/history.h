// What a station remembers of a peer between snapshots. Only the control thread touches it.
#pragma once

#include <algorithm>
#include <vector>

#include "base/clock.h"
#include "stats/snapshot.h"

namespace braid::stats {

/// A rail's speed while it has chunks in flight, which unlike its rate does not depend on how much the job sends. It is
/// the upper quartile of the latest periods in which large messages went to the peer: a busy CPU at either end slows
/// some of them, and a slow rail all.
class SpeedMeter {
 public:
  /// Ends a period, given the totals so far. Only one that `counts` is kept.
  void add(uint64_t bytes, Duration busy, bool counts) {
    const bool moved = bytes > bytes_ && busy > busy_;
    if (counts) {
      periods_[next_++ % kPeriods] = moved ? static_cast<float>(bytes - bytes_) / seconds_of(busy - busy_) : 0;
      std::array<float, kPeriods> sorted = periods_;
      std::ranges::sort(sorted, std::greater());
      const size_t measured = kPeriods - std::ranges::count(sorted, 0);
      speed_ = measured >= kFewestPeriods ? static_cast<uint64_t>(sorted[measured / 4]) : 0;
    }
    if (!moved) return;
    bytes_ = bytes;
    busy_ = busy;
  }

  /// In bytes a second, or 0 if it is not known.
  uint64_t speed() const { return speed_; }

 private:
  static constexpr size_t kPeriods = 16;
  static constexpr size_t kFewestPeriods = 8;
  static float seconds_of(Duration time) { return std::chrono::duration<float>(time).count(); }

  std::array<float, kPeriods> periods_{};
  size_t next_ = 0;
  uint64_t bytes_ = 0;
  Duration busy_{};
  uint64_t speed_ = 0;
};

struct RailHistory {
  uint64_t answers = 0;
  uint32_t frames = 0;
  Time heard_at{};
  SpeedMeter meter;
  RailState traced = RailState::idle;
};

struct PeerHistory {
  Traffic traffic;
  Time host_answered_at{};
  Cause cause = Cause::none;
  Time traced_at{};
  Cause traced_cause = Cause::none;
  int64_t traced_wait_ns = 0;
  uint64_t traced_messages = 0;
  std::vector<RailHistory> rails;
};

}  // namespace braid::stats
