#pragma once

#include <atomic>
#include <mutex>

namespace braid {

/// A mutex shared by a thread that polls and others that come rarely. The poller uses try_lock, which gives way to
/// anyone waiting in lock; a plain mutex would be retaken before the waiter woke.
class PoliteLock {
 public:
  void lock() {
    waiting_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }
  bool try_lock() { return waiting_.load(std::memory_order_relaxed) == 0 && mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<int> waiting_ = 0;
};

}  // namespace braid
