#pragma once

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace braid {

/// How many paths of each rail are in use. Some networks cap each flow, which nothing shows but a trial. So while all
/// are busy, twice as many are tried, and kept if they move clearly more. Times are on the scheduler's work clock.
class Width {
 public:
  Width() = default;
  Width(size_t first, size_t most) : paths_(first == 0 ? most : std::min(first, most)), most_(most) {}

  size_t paths() const { return paths_; }

  /// `queued` counts the chunks that a rail had, on average, when this one was delivered.
  void on_sent(size_t length, size_t queued, Duration now) {
    if (paths_ == most_ && before_ == 0) return;
    bytes_ += length;
    ++chunks_;
    crowded_ += queued > paths_ ? 1 : 0;
    if (now - began_ >= kWindow && chunks_ >= kChunksForEach * paths_) judge(now);
  }

 private:
  static constexpr Duration kWindow = std::chrono::milliseconds(30);
  static constexpr size_t kChunksForEach = 4;
  static constexpr Duration kFirstPause = std::chrono::milliseconds(250);
  static constexpr Duration kLongestPause = std::chrono::minutes(1);
  static constexpr double kGain = 1.2;

  void judge(Duration now) {
    const double rate = static_cast<double>(std::exchange(bytes_, 0)) / seconds(now - std::exchange(began_, now));
    const bool crowded = 2 * std::exchange(crowded_, 0) > std::exchange(chunks_, 0);
    // New paths spend their first window on handshakes and slow start.
    if (std::exchange(settling_, false)) return;
    if (const size_t before = std::exchange(before_, 0); before != 0 && rate < kGain * rate_before_) {
      paths_ = before;
      next_trial_ = now + pause_;
      pause_ = std::min(4 * pause_, kLongestPause);
    }
    if (!crowded || now < next_trial_ || paths_ == most_) return;
    before_ = std::exchange(paths_, std::min(2 * paths_, most_));
    rate_before_ = rate;
    settling_ = true;
  }

  size_t paths_ = 0;
  size_t most_ = 0;
  size_t before_ = 0;  ///< During a trial, the number to go back to.
  double rate_before_ = 0;
  bool settling_ = true;
  Duration next_trial_{};
  Duration pause_ = kFirstPause;
  // Of the present window.
  Duration began_{};  ///< The first window is not judged, so it may be of any length.
  size_t bytes_ = 0;
  size_t chunks_ = 0;
  size_t crowded_ = 0;
};

}  // namespace braid
