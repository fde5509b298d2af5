#pragma once

#include <algorithm>
#include <atomic>

#include "base/clock.h"

namespace braid::tcp {

/// How many workers have a core to themselves. Nothing tells what else runs on the host, so each worker measures the
/// share of a core that it gets while it is awake. Any thread may call it.
class Headcount {
 public:
  /// A worker is judged each time that it has been awake for this long.
  static constexpr Duration kWindow = std::chrono::milliseconds(8);
  /// An idle one polls for twice this long to see whether a core is free. Only the second half counts, as a thread may
  /// wake on a busy core, and be moved only at the scheduler's next tick.
  static constexpr Duration kTrial = std::chrono::milliseconds(4);
  static constexpr Duration kShortestPause = std::chrono::milliseconds(10);
  static constexpr Duration kLongestPause = std::chrono::seconds(1);

  explicit Headcount(size_t most) : most_(most), active_(most) {}

  /// Workers with lower numbers than this are at work.
  size_t active() const { return active_; }
  size_t most() const { return most_; }
  /// Workers that this allows for the first time need no trial. Returns whether it is a change.
  bool set_most(size_t most) {
    const size_t before = most_.exchange(most);
    size_t active = active_;
    while (!active_.compare_exchange_weak(active, std::min(most, active + most - std::min(most, before)))) continue;
    return most != before;
  }
  /// How long the first idle worker waits before its next trial. After one that found a core, more may be free.
  Duration pause() const { return rising_ ? kShortestPause : pause_.load(); }

  /// An active worker got this share of a core over its last window. Returns whether the number has changed.
  bool on_window(double share, Time now) {
    if (share > kEnough) return false;
    size_t active = active_;
    while (active > 0 && !active_.compare_exchange_weak(active, active - 1)) continue;
    // A core that was free in a trial and is not at work will most likely fail again.
    const Duration since_trial = now - grown_at_.exchange(Time());
    if (since_trial < kLongestPause) back_off(4);
    shrunk_at_ = now;
    rising_ = false;
    return active > 0;
  }

  /// The same for the trial of the first idle worker.
  bool on_trial(double share, Time now) {
    if (share < kAlone) {
      back_off(2);
      return rising_ = false;
    }
    size_t active = active_;
    if (active >= most_ || !active_.compare_exchange_strong(active, active + 1)) return false;
    if (now - shrunk_at_.load() > 8 * pause_.load()) pause_ = kShortestPause;
    grown_at_ = now;
    return rising_ = true;
  }

  /// The job fell idle during a trial, which then shows nothing.
  void on_void_trial() {
    if (!rising_.exchange(false) && pause() < kLongestPause / 16) back_off(2);
  }

 private:
  /// Two threads on one core get half of it each.
  static constexpr double kEnough = 0.65;
  static constexpr double kAlone = 0.9;

  void back_off(int factor) { pause_ = std::min(factor * pause_.load(), kLongestPause); }

  std::atomic<size_t> most_;
  std::atomic<size_t> active_;
  std::atomic<Duration> pause_ = kShortestPause;
  std::atomic<bool> rising_ = false;
  std::atomic<Time> grown_at_{};
  std::atomic<Time> shrunk_at_{};
};

}  // namespace braid::tcp
