#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "base/settings.h"

namespace braid::ib {

/// Runs calls that may block, each on a thread of its own. Connecting to a dead NIC takes a second, and with one
/// thread for all it would hold up the connection to that NIC's standby.
class BackgroundTasks {
 public:
  explicit BackgroundTasks(const Settings& settings);
  BackgroundTasks(const BackgroundTasks&) = delete;
  BackgroundTasks& operator=(const BackgroundTasks&) = delete;

  /// `kept` is discarded afterwards. With no thread to be had, `body` runs on this one.
  void run(std::function<void()> body, std::shared_ptr<void> kept = {});
  /// Has it destroyed later. Destroying a queue pair can wait for packets that are stuck on a dead port.
  void discard(std::shared_ptr<void> thing) noexcept;
  void maintain();

 private:
  struct Task {
    ~Task() {
      if (thread.joinable()) thread.join();
    }
    std::function<void()> body;
    std::shared_ptr<void> kept;
    std::atomic<bool> done = false;
    std::thread thread;
  };

  /// Destroying a queue pair cleans its completion queue. With no locks, only the thread that polls that may do so.
  bool provider_locks_;
  std::list<Task> tasks_;
  std::vector<std::shared_ptr<void>> discarded_;
};

}  // namespace braid::ib
