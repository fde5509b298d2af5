#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace braid {

/// A mutex shared by a thread that polls and others that come rarely. The poller uses try_lock, which gives way to
/// anyone waiting in lock; a plain mutex would be retaken before the waiter woke.
class PriorityMutex {
 public:
  void lock() {
    if (!try_lock()) await(Time::max());
  }
  bool try_lock() {
    uint32_t free = 0;
    return state_.compare_exchange_strong(free, kHeld, std::memory_order_acquire, std::memory_order_relaxed);
  }
  /// For a thread that may be the holder itself, as when a signal handler exits.
  bool try_lock_for(Duration patience) { return try_lock() || await(read_clock() + patience); }
  void unlock() {
    if (state_.fetch_sub(kHeld, std::memory_order_release) != kHeld) wake_one();
  }
  bool has_waiters() const { return state_.load(std::memory_order_relaxed) >= kWaiter; }

 private:
  static constexpr uint32_t kHeld = 1;
  static constexpr uint32_t kWaiter = 2;

  bool await(Time deadline);
  void wake_one();

  std::atomic<uint32_t> state_ = 0;  ///< A futex: kHeld, plus kWaiter for each thread that waits.
};

}  // namespace braid
