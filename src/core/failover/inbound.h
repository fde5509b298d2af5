#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/session/control.h"
#include "core/transfer/notes.h"
#include "core/transfer/scheduler.h"

namespace braid {

class Peer;
class Rail;

/// The paths on which chunks come from one peer. The sender decides when they are built.
class Inbound final : PathEvents {
 public:
  explicit Inbound(Peer& peer) : peer_(peer) {}

  Epoch epoch() const { return epoch_; }
  /// Posts a tagged receive, and returns the path that its grant must name; none for now.
  std::optional<size_t> post(const Chunk& chunk);
  /// Returns the NIC that it came by.
  NicSet on_received(size_t path, size_t capacity);
  void on_pace(const PaceNote& note);
  uint64_t bytes_moved(const Rail& rail) const;

  /// Fences the paths unasked, and tells the sender.
  void retire();
  void close();
  void on_fence(const message::Fence& fence);
  void on_resume(const message::Resume& resume);
  void tick();

 private:
  void on_error(const char* /*cause*/) override { failed_ = true; }
  bool wind_down();
  void renew(const message::Fence& fence);
  void answer_when_ready();

  Peer& peer_;
  Epoch epoch_ = 0;
  std::vector<std::unique_ptr<Path>> paths_;
  std::vector<const Rail*> rails_;  ///< Of each path.
  Scheduler scheduler_;             ///< With the tagged mover it is this end that picks the path.
  bool resumed_ = false;  ///< Until then, a buffer may yet be announced, which would leave its tagged receive posted.
  std::optional<message::Fence> asked_;  ///< While the old paths wind down.
  bool failed_ = false;
  bool answer_due_ = false;
  bool doubtful_ = false;  ///< Until the sender has acted on it.
  bool worked_ = false;
};

}  // namespace braid
