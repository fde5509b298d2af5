#pragma once

#include "base/fixed_queue.h"
#include "gin/operation.h"

namespace braid::gin {

/// Sends this rank's operations to one peer, and the answers to that peer's gets.
class Outbox {
 public:
  using Ring = std::array<Command, kMaxPieces>;

  Outbox(Sender& commands, Sender& payloads, Ring& ring, const Region& region)
      : commands_(commands), payloads_(payloads), ring_(ring), region_(region) {}

  void add(Operation& operation);
  /// Returns false if there is no room now. `source` is null for a get of nothing.
  bool answer(const Command& get, Window* source);
  /// The answer to the oldest get has landed. Returns false if there was none.
  bool on_answered();
  /// Takes no more operations, and tells the peer once the present ones have gone.
  void leave();
  /// Nothing fails if the peer cannot be told.
  void tell_of_loss(uint32_t rank);

  /// Returns whether anything was done.
  bool step();
  bool idle() const {
    return queued_.front() == nullptr && pieces_.empty() && answers_.empty() && asked_.empty() && leaves_due_ == 0 &&
           !loss_due_;
  }
  /// Throws if a get will never be answered.
  void check_gets(Receiver& answers) const;

 private:
  struct Piece {
    Request* command;
    Request* payload;
    std::span<std::byte> bytes;
    const Region* region;
    Stage* stage;
    Stage::Slot* slot;
    Operation* ends;
    bool may_be_lost;
  };

  Operation* next();
  void dequeue(Operation& operation);
  bool launch();
  bool send_payload();
  bool retire();

  Sender& commands_;
  Sender& payloads_;
  Ring& ring_;
  const Region& region_;
  OperationQueue queued_;
  FixedQueue<Operation, kMaxGets> answers_;
  FixedQueue<Operation*, kMaxGets> asked_;
  FixedQueue<Piece, kMaxPieces> pieces_;
  size_t answers_launched_ = 0;  ///< Of those in answers_.
  size_t sent_ = 0;              ///< Of those in pieces_.
  size_t launched_ = 0;
  Operation leave_{.kind = Command::Kind::leave};
  size_t leaves_due_ = 0;
  Operation loss_{.kind = Command::Kind::loss};
  bool loss_due_ = false;
  bool leaving_ = false;
};

}  // namespace braid::gin
