// The write protocol. A sender writes chunks into a granted buffer, each with an immediate. A small message is copied
// into the note stream instead, and need not wait for its grant.
#pragma once

#include "core/transfer/receiver.h"
#include "core/transfer/sender.h"

namespace braid {

class WriteSender final : public Sender {
 public:
  WriteSender(const Parts& parts, ConnectionId id)
      : Sender(parts, id), early_sent_(next_grant_), early_placed_(next_grant_) {}

  Step step() override;

 private:
  void on_posted(const Send& send) override;
  bool on_grant(const GrantNote& grant) override;
  bool claims_buffer(int tag) override;

  bool is_small(const Send& send) const;
  bool may_go_early(const Send& send) const;
  bool copy(Send& send, const EagerNote& note);
  Step step_waiting();
  Step step_ready();

  // Early messages race with grants for the same buffers. All that the receiver may not have seen have one tag, so
  // two counters tell which granted buffers they are going to fill.
  int early_tag_ = 0;
  Sequence early_sent_;
  Sequence early_placed_;

  bool asked_ = false;  ///< The receiver has been asked to turn grants on.
  int streak_tag_ = 0;
  uint32_t small_streak_ = 0;
};

class WriteReceiver final : public Receiver {
 public:
  WriteReceiver(const Parts& parts, ConnectionId id, ConnectionId sender)
      : Receiver(parts, id, sender, false), rails_(parts.rails), unexpected_(parts.unexpected) {}
  ~WriteReceiver() override;

  bool on_note(NoteKind kind, Bytes note) override;
  void on_written(Immediate immediate, size_t nic, size_t length) override;

 private:
  bool has_unexpected() const override { return waiting_.first != UnexpectedQueue::kNone; }
  void on_posted(Receive& receive) override;
  bool can_fence() const override { return local_.config().fences; }
  void finish_by(const message::Close& close) override;

  bool on_eager(const EagerNote& note, Bytes message);
  void fail_unmeasured(size_t nic);

  Rails& rails_;
  UnexpectedQueue& unexpected_;
  UnexpectedQueue::Queue waiting_;
};

/// The credit that a note has cost its sender. It is due back unless the note is kept as an unexpected message.
size_t credit_of(NoteKind kind, Bytes note);

}  // namespace braid
