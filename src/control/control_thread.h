#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/poller.h"

namespace braid::control {

/// The one thread that serves control links, runs deadlines, and makes progress while NCCL calls nothing.
class ControlThread {
 public:
  class Client {
   public:
    /// Returns how long it can be left alone, unless its descriptor becomes readable.
    virtual Duration run_timers() noexcept = 0;

   protected:
    ~Client() = default;
  };

  ControlThread();
  ~ControlThread();

  void add(Client& client, int fd);
  /// On return the client is not being served, and will not be.
  void remove(int fd);

 private:
  struct Entry {
    Client* client;
    Time due;
  };

  void run();

  std::mutex mutex_;
  std::map<int, Entry> clients_;
  Poller poller_;
  Doorbell doorbell_{poller_};
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace braid::control
