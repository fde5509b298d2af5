#pragma once

#include <ctime>
#include <vector>

#include "base/clock.h"
#include "cli/driver/comm.h"

namespace braid::scale {

/// The times that data calls were turned away, by the CPU time that other threads used meanwhile.
struct Holds {
  size_t count = 0;
  size_t over_100_us = 0;
  double longest_us = 0;
};

/// Finds how long other threads keep data calls from working. It receives small messages that have already arrived, so
/// only the plugin's lock can make a call say "not yet". That needs eager messages.
class LockProbe {
 public:
  /// The other threads are the plugin's control thread and those with these CPU clocks.
  explicit LockProbe(cli::Context& context);

  void watch_thread(clockid_t clock) { clocks_.push_back(clock); }
  /// Makes a few calls.
  void step();
  /// Starts afresh, watching only the control thread.
  Holds take();

 private:
  template <class Call>
  void timed(Call call);
  Duration cpu_of_others() const;

  cli::CommPair comms_;
  cli::Buffer source_;
  cli::Buffer target_;
  std::vector<clockid_t> clocks_;
  std::vector<void*> sends_;
  void* last_receive_ = nullptr;
  size_t arrived_ = 0;
  Holds holds_;
};

}  // namespace braid::scale
