// The write protocol. A sender writes chunks into a granted buffer, each with an immediate.
#pragma once

#include "core/transfer/eager.h"

namespace braid {

class WriteSender final : public EagerSender {
 public:
  WriteSender(const Parts& parts, ConnectionId id) : EagerSender(parts, id, Filler::chunk_or_note) {}

 private:
  Step step_ready() override;
};

class WriteReceiver final : public EagerReceiver {
 public:
  WriteReceiver(const Parts& parts, ConnectionId id, ConnectionId sender)
      : EagerReceiver(parts, id, sender, Filler::chunk_or_note) {}

  void on_written(Immediate immediate, size_t nic, size_t length) override;

 private:
  bool on_own_note(NoteKind kind, Bytes note) override;
  bool can_fence() const override { return local_.config().fences; }
  void finish_by(const message::Close& close) override;

  void fail_unmeasured(size_t nic);
};

}  // namespace braid
