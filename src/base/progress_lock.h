#pragma once

#include <atomic>
#include <functional>
#include <utility>

#include "base/clock.h"
#include "base/priority_mutex.h"

namespace braid {

/// The lock of one device context. It has two levels, so that slow work need not hold up data calls.
///
/// A data call only tries for the inner level. Set-up, closing and the control thread hold the outer level for a whole
/// operation, and give up the inner one around every call that can block, and between the steps of a long job.
class ProgressLock {
 public:
  /// Both levels. It meets the standard's Lockable requirements.
  class Exclusive {
   public:
    explicit Exclusive(ProgressLock& lock) : lock_(lock) {}

    void lock() {
      lock_.outer_.lock();
      lock_.take_inner();
    }
    /// Gives way to whoever holds or awaits the outer level.
    bool try_lock() {
      if (!lock_.outer_.try_lock()) return false;
      lock_.take_inner();
      return true;
    }
    /// Waits only so long for the outer level, which another thread may hold through a call that blocks.
    bool try_lock_for(Duration patience) {
      if (!lock_.outer_.try_lock_for(patience)) return false;
      lock_.take_inner();
      return true;
    }
    /// Waits only so long for either level. It is for a thread that may hold one itself, as when a signal handler
    /// exits.
    bool try_lock_at_exit(Duration patience) {
      if (!lock_.outer_.try_lock_for(patience)) return false;
      if (lock_.inner_.try_lock_for(patience)) return true;
      lock_.outer_.unlock();
      return false;
    }
    void unlock() {
      lock_.release_inner();
      lock_.outer_.unlock();
    }
    bool has_waiters() const { return lock_.outer_.has_waiters(); }

   private:
    ProgressLock& lock_;
  };

  // For data calls.
  bool try_lock() {
    const bool taken = inner_.try_lock();
    if (wanted_.load(std::memory_order_relaxed) == taken) wanted_.store(!taken, std::memory_order_relaxed);
    return taken;
  }
  void unlock() { inner_.unlock(); }

  /// Runs a call that can block, while data calls go on. Within a data call, or with no lock held, it only runs it.
  template <class Call>
  decltype(auto) unlocked(Call call) {
    const Released meanwhile(*this);
    return call();
  }

  /// The same for a call that waits for a peer, which may first need what `before_waiting` sends.
  template <class Call>
  void waiting(Call call) {
    const bool announces = exclusive_ && before_waiting;
    const Released meanwhile(*this);
    if (announces) before_waiting();
    call();
  }

  /// Lets in a data call that has been turned away, if the lock has been held for some time.
  void pause() {
    if (exclusive_ && wanted_.load(std::memory_order_relaxed) && read_clock() - taken_at_ >= kTurn) unlocked([] {});
  }

  /// For the holder: whether it is keeping data calls out, rather than making one.
  bool held_exclusively() const { return exclusive_; }

  Exclusive exclusive{*this};
  std::function<void()> before_waiting;

 private:
  static constexpr Duration kTurn = std::chrono::microseconds(15);
  /// A thread that polls comes back sooner than this, unless it has lost its core.
  static constexpr Duration kLongestWait = std::chrono::microseconds(5);

  struct Released {
    explicit Released(ProgressLock& of) : lock(of.exclusive_ ? &of : nullptr) {
      if (lock != nullptr) lock->release_inner();
    }
    ~Released() {
      if (lock != nullptr) lock->take_inner();
    }
    ProgressLock* lock;
  };

  void take_inner() {
    if (wanted_.load(std::memory_order_relaxed)) {
      const Time deadline = read_clock() + kLongestWait;
      while (wanted_.load(std::memory_order_relaxed) && read_clock() < deadline) continue;
      wanted_.store(false, std::memory_order_relaxed);
    }
    inner_.lock();
    exclusive_ = true;
    taken_at_ = read_clock();
  }
  void release_inner() {
    exclusive_ = false;
    inner_.unlock();
  }

  PriorityMutex outer_;
  PriorityMutex inner_;
  std::atomic<bool> wanted_ = false;  ///< A data call has been turned away.
  bool exclusive_ = false;            ///< The holder of the inner level has the outer one too.
  Time taken_at_{};
};

}  // namespace braid
