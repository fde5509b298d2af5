// Eager messages, for both wire protocols. A small message is copied into the note stream, and need not wait for its
// grant. While a connection has only those, its grants are off.
#pragma once

#include "core/transfer/receiver.h"
#include "core/transfer/sender.h"

namespace braid {

/// What may fill a buffer once it is granted.
enum class Filler {
  chunk_or_note,
  /// The grant stands for a receive at the provider, which a note would leave behind. So messages go early only while
  /// grants are off, and the receiver says when it has sent the last.
  chunk,
};

class EagerSender : public Sender {
 public:
  Step step() final;
  bool on_note(NoteKind kind, Bytes note) final;

 protected:
  EagerSender(const Parts& parts, ConnectionId id, Filler filler);

  /// Takes the first send in `ready_` one step further.
  virtual Step step_ready() = 0;
  bool is_small(const Send& send) const;
  bool copy(Send& send, const EagerNote& note);

 private:
  enum class Grants : uint8_t { off, on, ending };

  void on_posted(const Send& send) final;
  bool on_grant(const GrantNote& grant) final;
  bool claims_buffer(int tag) final;

  bool needs_grant(const Send& send) const;
  Step step_waiting();

  Filler filler_;
  Grants grants_;
  // Early messages may race with grants for the same buffers. All that the receiver may not have seen have one tag, so
  // two counters tell which granted buffers they are going to fill.
  int early_tag_ = 0;
  Sequence early_sent_;
  Sequence early_placed_;

  int streak_tag_ = 0;
  uint32_t small_streak_ = 0;
};

class EagerReceiver : public Receiver {
 public:
  ~EagerReceiver() override;

  Step step() final;
  bool on_note(NoteKind kind, Bytes note) final;

 protected:
  EagerReceiver(const Parts& parts, ConnectionId id, ConnectionId sender, Filler filler);

  /// For the notes that only one wire protocol has.
  virtual bool on_own_note(NoteKind kind, Bytes note) = 0;

 private:
  bool has_unexpected() const final { return waiting_.first != UnexpectedQueue::kNone; }
  void on_posted(Receive& receive) final;

  void on_ask(bool wanted);
  bool on_eager(const EagerNote& note, Bytes message);

  Rails& rails_;
  UnexpectedQueue& unexpected_;
  UnexpectedQueue::Queue waiting_;
  Filler filler_;
  bool end_due_ = false;  ///< The sender waits to hear that no more grants will come.
};

/// The credit that a note has cost its sender. It is due back unless the note is kept as an unexpected message.
size_t credit_of(NoteKind kind, Bytes note);

}  // namespace braid
