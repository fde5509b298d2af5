// The tagged protocol. The receiver posts a tagged receive on a path of its choice, and its grant names that path. The
// sender then sends the whole message there as one chunk.
#pragma once

#include "core/transfer/eager.h"

namespace braid {

class TaggedSender final : public EagerSender {
 public:
  TaggedSender(const Parts& parts, ConnectionId id) : EagerSender(parts, id, Filler::chunk) {}

  void on_sent(uint32_t cookie, size_t path) override;

 private:
  Step step_ready() override;
};

class TaggedReceiver final : public EagerReceiver {
 public:
  TaggedReceiver(const Parts& parts, ConnectionId id, ConnectionId sender)
      : EagerReceiver(parts, id, sender, Filler::chunk) {}

  void on_received(Immediate immediate, size_t length) override;
  void on_paths_closed(NicSet nics, bool doubtful) override;

 private:
  bool on_own_note(NoteKind kind, Bytes note) override;
  bool expose(Receive& receive, size_t buffer) override;
  bool can_fence() const override { return true; }
};

}  // namespace braid
