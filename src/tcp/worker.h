#pragma once

#include <thread>
#include <vector>

#include "base/clock.h"
#include "tcp/lane.h"

namespace braid::ofi {

/// What passes between one port and one worker.
struct Channel {
  HandoffQueue<Post, 1024> posts;
  Inbox inbox;
};

/// A thread that drives one lane for all ports of the process. On TCP the CPU does the copying, and NCCL's one
/// progress thread cannot do enough of it.
class Worker {  // NOLINT(clang-analyzer-optin.performance.Padding): what others read has a cache line of its own.
 public:
  /// It sleeps once it has been idle for `spin`.
  explicit Worker(Duration spin);
  ~Worker();

  Lane& lane() { return lane_; }
  void attach(Channel& channel);
  void detach(Channel& channel);
  /// Call after pushing a post.
  void wake();
  /// Hands the lane what has been pushed, and says whether there was any. It needs the lane's lock.
  bool post_queued();

 private:
  void run() noexcept;
  bool work();

  Duration spin_;
  Poller poller_;
  Doorbell doorbell_{poller_};
  Lane lane_{&poller_};
  std::vector<Channel*> channels_;
  std::vector<Post> refused_;  ///< Kept apart, so that a path that is still connecting holds up no other.
  bool retrying_ = false;
  alignas(64) std::atomic<bool> sleeping_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace braid::ofi
