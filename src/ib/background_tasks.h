#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/progress_lock.h"
#include "base/settings.h"

namespace braid::ib {

/// Runs the verbs calls that may block, away from the data path.
///
/// Connecting to a dead NIC takes a second, and must not hold up the connection to that NIC's standby. So a few threads
/// serve the queue, more start while all are stuck, and they end when there is no work.
class BackgroundTasks {
 public:
  BackgroundTasks(const Settings& settings, ProgressLock& lock);
  /// Waits for all tasks.
  ~BackgroundTasks();
  BackgroundTasks(const BackgroundTasks&) = delete;
  BackgroundTasks& operator=(const BackgroundTasks&) = delete;

  /// `kept` is discarded afterwards. With no thread to be had, `body` runs on this one.
  void run(std::function<void()> body, std::shared_ptr<void> kept = {});
  /// Has it destroyed later. Destroying a queue pair can wait for packets that are stuck on a dead port.
  void discard(std::shared_ptr<void> thing) noexcept;
  void maintain();

  /// Runs a call that changes a queue on this thread, while data calls go on if the provider allows that.
  template <class Call>
  decltype(auto) beside_data_calls(Call call) {
    return provider_locks_ ? lock_.unlocked(call) : call();
  }

 private:
  struct Task {
    std::function<void()> body;
    std::shared_ptr<void> kept;
  };
  struct Thread {
    std::thread thread;
    bool ended = false;
  };

  void add_threads(std::unique_lock<std::mutex>& lock);
  void work(Thread& self);
  void run_first(std::unique_lock<std::mutex>& lock);

  /// Destroying a queue pair cleans its completion queue. With no locks, only the thread that polls that may do so.
  bool provider_locks_;
  ProgressLock& lock_;
  std::vector<std::shared_ptr<void>> discarded_;

  std::mutex mutex_;
  std::condition_variable queued_;
  std::list<Task> waiting_;
  std::list<Task> done_;  ///< Those whose objects may not be destroyed on another thread.
  std::list<Thread> threads_;
  size_t live_threads_ = 0;
  size_t busy_threads_ = 0;
  Time started_at_{};  ///< When the latest task started.
  bool stopping_ = false;
};

}  // namespace braid::ib
