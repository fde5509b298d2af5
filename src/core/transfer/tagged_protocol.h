// The tagged protocol. The receiver posts a tagged receive on a path of its choice, and its grant names that path. The
// sender then sends the whole message there as one chunk.
#pragma once

#include "core/transfer/receiver.h"
#include "core/transfer/sender.h"

namespace braid {

class TaggedSender final : public Sender {
 public:
  TaggedSender(const Parts& parts, ConnectionId id) : Sender(parts, id) {}

  Step step() override;
  void on_sent(uint32_t cookie, size_t path) override;
};

class TaggedReceiver final : public Receiver {
 public:
  TaggedReceiver(const Parts& parts, ConnectionId id, ConnectionId sender) : Receiver(parts, id, sender, true) {}

  bool on_note(NoteKind kind, Bytes note) override;
  void on_received(Immediate immediate, size_t length) override;
  void on_paths_closed(NicSet nics, bool doubtful) override;

 private:
  bool expose(Receive& receive, size_t buffer) override;
  bool can_fence() const override { return true; }
};

}  // namespace braid
