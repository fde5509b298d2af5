#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/work_list.h"

namespace braid {

/// The kind of WorkList for peers whose ticks run.
struct Ticking;

/// A peer's place among the Timers.
class Timer : public Listed<Ticking> {
 public:
  /// If the peer has been idle since its last tick, returns when that ended. It does so once.
  std::optional<Time> take_wake_up() { return std::exchange(woke_at_, std::nullopt); }

 private:
  friend class Timers;

  Time due_{};
  std::optional<Time> woke_at_;
  bool running_ = false;
};

/// Says which peer gets the next tick. It holds only peers that wait for something, so idle ones cost nothing.
class Timers {
 public:
  static constexpr Duration kShortPeriod = std::chrono::milliseconds(1);
  static constexpr Duration kLongPeriod = std::chrono::milliseconds(20);
  /// Between the control thread's visits to a context in which no peer is hurried.
  static constexpr Duration kSteadyPeriod = std::chrono::milliseconds(40);

  enum class Pace { idle, slow, fast };

  void arm(Timer& timer, Time now) {
    if (List::listed(timer)) return;
    start(timer, now);
    timer.due_ = now;
    slow_.add(timer);
  }

  void alert(Timer& timer, Time now) {
    start(timer, now);
    List::remove(timer);
    alerted_.add(timer);
  }

  /// Takes a timer that is due. The lists take turns, so that a flood of one kind does not starve the others.
  Timer* take_due(Time now) {
    for (size_t tries = 0; tries < 3; ++tries) {
      turn_ = (turn_ + 1) % 3;
      List& list = *std::array{&alerted_, &fast_, &slow_}[turn_];
      if (!list.empty() && (&list == &alerted_ || list.front().due_ <= now)) return &list.pop();
    }
    return nullptr;
  }

  /// After a tick. A timer that was armed or alerted during its tick is not left idle.
  void schedule(Timer& timer, Pace pace, Time now) {
    if (pace == Pace::idle && List::listed(timer)) pace = Pace::slow;
    List::remove(timer);
    timer.running_ = pace != Pace::idle;
    if (!timer.running_) return;
    timer.due_ = now + (pace == Pace::fast ? kShortPeriod : kLongPeriod);
    (pace == Pace::fast ? fast_ : slow_).add(timer);
  }

  /// Whether some peer is being set up or repaired.
  bool hurried() const { return !alerted_.empty() || !fast_.empty(); }

 private:
  using List = WorkList<Timer, Ticking>;

  static void start(Timer& timer, Time now) {
    if (!std::exchange(timer.running_, true)) timer.woke_at_ = now;
  }

  // The due times of a list do not fall, except where a peer has just woken.
  List alerted_;
  List fast_;
  List slow_;
  size_t turn_ = 0;
};

}  // namespace braid
