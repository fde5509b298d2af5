#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/failover/rails.h"
#include "core/session/connection.h"
#include "core/transfer/scheduler.h"

namespace braid {

/// The paths on which chunks come from one peer. The sender decides when they are built.
class Inbound final : PathEvents {
 public:
  Inbound(Remote& remote, ControlChannel& channel, Rails& rails, const Connections& connections)
      : local_(remote.local()), remote_(remote), channel_(channel), rails_(rails), connections_(connections) {}

  Epoch epoch() const { return epoch_; }
  /// Posts a tagged receive, and returns the path that its grant must name; none for now.
  std::optional<size_t> post(const Chunk& chunk);
  /// Returns the NIC that it came by.
  NicSet on_received(size_t path, size_t capacity);
  void on_written() { ++accounted_; }
  void on_pace(const PaceNote& note);
  uint64_t bytes_moved(const Rail& rail) const;

  /// Whether paths whose fence was not proved may still be in use at the sender.
  bool unproved() const { return unproved_; }

  /// Fences the paths unasked, and tells the sender.
  void retire();
  /// The peer is closed for good, and gets no more grants.
  void close();
  void on_fence(const message::Fence& fence);
  void on_resume(const message::Resume& resume);
  void tick();
  /// Whether a tick would have nothing to do.
  bool idle() const { return !asked_ && !failed_ && !answer_due_; }
  /// A request waits for chunks.
  void expect_chunks() {
    if (!resumed_) return;
    for (const auto& path : paths_) path->expect();
  }

 private:
  void on_error(const char* /*cause*/) override {
    failed_ = true;
    remote_.alert();
  }
  bool wind_down();
  /// The paths are `empty` if no chunk is on its way, nor will be.
  void fence_paths(bool empty);
  void fail_exposed();
  void renew(const message::Fence& fence);
  void answer_when_ready();

  Local& local_;
  Remote& remote_;
  ControlChannel& channel_;
  Rails& rails_;
  const Connections& connections_;
  Epoch epoch_ = 0;
  std::vector<std::unique_ptr<Path>> paths_;
  std::vector<const Rail*> rail_of_;  ///< By path.
  Scheduler scheduler_;               ///< With the tagged mover it is this end that picks the path.
  bool resumed_ = false;  ///< Resume has come. It may complete buffers, so no tagged receive is posted before it.
  std::optional<message::Fence> asked_;  ///< A Fence that waits for the old paths to wind down.
  bool failed_ = false;
  bool answer_due_ = false;
  bool doubtful_ = false;  ///< A fenced path may have lost an acknowledged chunk. Resume clears it.
  bool unproved_ = false;
  bool worked_ = false;
  uint64_t accounted_ = 0;  ///< Of the chunks that the sender has posted, those that were written or are fenced.
};

}  // namespace braid
