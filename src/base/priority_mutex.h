#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace braid {

/// A mutex shared by a thread that polls and others that come rarely. The poller uses try_lock, which gives way to
/// anyone waiting in lock; a plain mutex would be retaken before the waiter woke.
class PriorityMutex {
 public:
  void lock() {
    waiting_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }
  bool try_lock() { return waiting_.load(std::memory_order_relaxed) == 0 && mutex_.try_lock(); }
  /// For a thread that may be the holder itself, as when a signal handler exits.
  bool try_lock_for(std::chrono::nanoseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    waiting_.fetch_add(1, std::memory_order_relaxed);
    bool taken = mutex_.try_lock();
    for (; !taken && std::chrono::steady_clock::now() < deadline; taken = mutex_.try_lock())
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    waiting_.fetch_sub(1, std::memory_order_relaxed);
    return taken;
  }
  void unlock() { mutex_.unlock(); }
  bool has_waiters() const { return waiting_.load(std::memory_order_relaxed) > 0; }

 private:
  std::mutex mutex_;
  std::atomic<int> waiting_ = 0;
};

}  // namespace braid
