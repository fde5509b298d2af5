#pragma once

#include <deque>
#include <thread>

#include "base/clock.h"
#include "tcp/reactor.h"

namespace braid::tcp {

/// A thread that moves chunks for all transports of the process. On TCP the CPU does the copying, and NCCL's one
/// progress thread cannot do enough of it.
class Worker {
 public:
  /// It sleeps once it has been idle for `spin`.
  explicit Worker(Duration spin);
  ~Worker();

  Reactor& reactor() { return reactor_; }

 private:
  void run() noexcept;
  bool work();

  Duration spin_;
  Reactor reactor_{Reactor::Driver::worker};
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

using Workers = std::deque<Worker>;

}  // namespace braid::tcp
