#pragma once

#include <array>

#include "core/session/connection.h"
#include "core/transfer/flush.h"
#include "core/transfer/shares.h"
#include "core/transfer/unexpected_queue.h"

namespace braid {

/// The receiving end of a connection: grants posted buffers and keeps their ledgers.
class Receiver final : public Connection {
 public:
  struct Posted {
    std::span<std::byte> memory;
    int tag;
    const Region* region;
  };

  class ReceiveHandler {
   public:
    /// A receive is complete. Nothing of the context may be called from here.
    virtual void on_receive() = 0;

   protected:
    ~ReceiveHandler() = default;
  };

  Receiver(Peer& peer, ConnectionId id, ConnectionId sender);
  ~Receiver() override;

  /// Returns null if there is no room now.
  Request* receive(std::span<const Posted> group);
  /// Starts a flush of what the finished receives brought, which `finish` carries out. It needs no lock.
  Request& flush(const Region& region, const std::byte* byte);

  /// For receives that stay posted in case something comes: they need not be polled, and are not shown as waiting.
  /// The peer is still watched, so that its death is noticed.
  void stand_by(ReceiveHandler& handler) { handler_ = &handler; }
  /// Whether it has failed, and nothing that came before is left to receive.
  bool spent() const { return failed() && unexpected_.first == UnexpectedQueue::kNone; }

  bool sends() const override { return false; }
  bool finish(Request& request, int* sizes) override;
  Step step() override;
  bool busy() const override { return oldest_ < next_; }
  std::optional<Pending> oldest_request() const override;
  bool on_note(NoteKind kind, Bytes note) override;
  bool expects_late_writes() const override { return expects_late_writes_; }
  bool may_be_written() const override { return may_be_written_; }

  void on_written(Immediate immediate, size_t nic, size_t length);
  void on_received(Immediate immediate, size_t length);
  /// The paths are fenced: receives posted on them are gone, and must be posted and granted again.
  void on_paths_closed(NicSet nics, bool doubtful);
  void on_unproved_fence();
  message::ConnectionLedger ledger() const;
  void on_delivered(const message::BufferLedger& known);

 private:
  struct Buffer {
    Posted posted{};
    bool open = false;
    bool exposed = false;  ///< A path may write to it.
    bool doubted = false;  ///< What was acknowledged for it may not have been stored.
    uint8_t path = 0;
    Shares shares;
    std::optional<uint32_t> size;
    Ledger ledger;
  };

  struct Receive : Request {
    bool taken = false;
    uint8_t count = 0;
    uint8_t open = 0;         ///< Buffers.
    uint16_t immediates = 0;  ///< Reserved for it.
    Writers writers;          ///< Those of the device's own NICs.
    Sequence number = 0;
    Flush standbys;  ///< NCCL knows nothing of them, so it may see no need for a flush.
    std::array<Buffer, kMaxGroup> buffers;

    NicSet fenced() const { return writers.fenced | standbys.writers.fenced; }
    std::span<Buffer> group() { return {buffers.data(), count}; }
    std::span<const Buffer> group() const { return {buffers.data(), count}; }
  };

  bool uses(const Region& region) const override;
  void abandon() override;
  bool needs_only_flush(const Request& request) const override;
  void describe_end(message::Close& close) const override { close.completed = oldest_; }
  void finish_by(const message::Close& close) override;

  Receive& at(Sequence number) { return receives_[number % kMaxReceives]; }
  const Receive& at(Sequence number) const { return receives_[number % kMaxReceives]; }
  Buffer* open_buffer(Sequence number, size_t index);
  template <class Predicate>
  bool any_open_buffer(Predicate matches) const;
  void note_writers(Receive& receive, const Buffer& buffer, Writers writers);
  void add_chunk(Immediate immediate, Buffer& buffer, size_t nic, std::optional<size_t> size);
  bool exposed() const;
  bool reserve_immediates(Receive& receive);
  bool grant(Receive& receive);
  bool on_eager(const EagerNote& note, Bytes message);
  bool fits(Buffer& buffer, size_t size);
  void match_unexpected(Receive& receive, Buffer& buffer);
  void settle(Receive& receive, Buffer& buffer);
  void complete(Receive& receive, Buffer& buffer);

  std::array<Receive, kMaxReceives> receives_;
  Sequence oldest_;      ///< Earlier receives are complete.
  Sequence next_grant_;  ///< Earlier receives have been granted, or needed no grant.
  Sequence next_;
  Sequence early_seen_;
  Flushes flushes_;
  UnexpectedQueue::Queue unexpected_;
  ReceiveHandler* handler_ = nullptr;
  bool granting_;
  bool expects_late_writes_ = false;
  bool may_be_written_ = false;
};

}  // namespace braid
