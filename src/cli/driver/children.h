// Runs a plugin's code in child processes, so that a crash, an exit or a hang becomes an outcome.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/driver/channel.h"
#include "cli/driver/outcome.h"

namespace braid::cli {

using Seconds = std::chrono::duration<double>;

/// The child is killed once it has gone `timeout` without note_progress(). The caller must have only one thread.
Outcome run_child(Seconds timeout, const std::function<void()>& job);

/// The same for two children with a channel between them. One of them is told that it leads.
Outcome run_children(Seconds timeout, const std::function<void(const Channel& peer, bool leads)>& job);

/// Runs `job` with each index below `count`, all at once in children of their own, and with no deadline.
std::vector<Outcome> run_side_by_side(size_t count, const std::function<Outcome(size_t index)>& job);

/// A child that stays, and serves its parent over a channel. The parent keeps the deadlines, and must have one thread.
class Servant {
 public:
  explicit Servant(const std::function<void(const Channel& parent)>& job);
  ~Servant();
  Servant(const Servant&) = delete;
  Servant& operator=(const Servant&) = delete;

  const Channel& channel() const { return ends_.first; }
  /// Whether it writes or ends by then.
  bool stirs_by(std::chrono::steady_clock::time_point deadline) const;
  /// Kills it if it still runs. Returns why it ended, or else what it was doing.
  std::string stop();

 private:
  struct Process;
  std::pair<Channel, Channel> ends_ = Channel::pair();
  std::unique_ptr<Process> process_;
};

/// Ends this child as a killed process ends, with no clean-up, and lets the other carry on.
[[noreturn]] void vanish();

}  // namespace braid::cli
