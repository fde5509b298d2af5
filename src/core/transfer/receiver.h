#pragma once

#include <array>
#include <vector>

#include "core/failover/inbound.h"
#include "core/transfer/flush.h"
#include "core/transfer/shares.h"
#include "core/transfer/unexpected_queue.h"

namespace braid {

/// The receiving end of a connection: grants posted buffers and keeps their ledgers. A subclass for each wire protocol
/// says how a message reaches its buffer.
class Receiver : public Connection {
 public:
  struct Parts : Connection::Parts {
    Rails& rails;
    Inbound& inbound;
    UnexpectedQueue& unexpected;
  };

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

  ~Receiver() override;

  /// Returns null if there is no room now.
  Request* receive(std::span<const Posted> group);
  /// Starts a flush of what the finished receives brought, which `finish` carries out. It needs no lock.
  Request& flush(const Region& region, const std::byte* byte);

  /// For receives that stay posted in case something comes: they need not be polled, and are not shown as waiting.
  /// The peer is still watched, so that its death is noticed.
  void stand_by(ReceiveHandler& handler) { handler_ = &handler; }
  /// Whether it has failed, and nothing that came before is left to receive.
  bool spent() const { return failed() && !has_unexpected(); }

  bool sends() const final { return false; }
  bool finish(Request& request, int* sizes) final;
  Step step() override;
  bool busy() const final { return oldest_ < next_; }
  std::optional<Pending> oldest_request() const final;
  bool expects_late_writes() const final { return expects_late_writes_; }
  bool may_be_written() const final { return may_be_written_; }

  virtual void on_written(Immediate /*immediate*/, size_t /*nic*/, size_t /*length*/) {}
  virtual void on_received(Immediate /*immediate*/, size_t /*length*/) {}
  /// The paths through these NICs are fenced.
  virtual void on_paths_closed(NicSet nics, bool doubtful);
  void on_unproved_fence();
  /// Whether a path may write to any of its buffers.
  bool exposed() const;
  message::ConnectionLedger ledger() const;
  void on_delivered(const message::BufferLedger& known);

 protected:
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
    uint8_t count = 0;
    uint8_t open = 0;         ///< Counts the buffers that are not complete.
    uint16_t immediates = 0;  ///< The completions reserved for it; see Config::immediates.
    Writers writers;          ///< The device's own NICs that have written to it.
    Sequence number = 0;
    Flush standbys;  ///< NCCL knows nothing of them, so it may see no need for a flush.
    std::array<Buffer, kMaxGroup> buffers;

    NicSet fenced() const { return writers.fenced | standbys.writers.fenced; }
    std::span<Buffer> group() { return {buffers.data(), count}; }
    std::span<const Buffer> group() const { return {buffers.data(), count}; }
  };

  Receiver(const Parts& parts, ConnectionId id, ConnectionId sender, bool granting);

  virtual bool has_unexpected() const = 0;
  /// A receive has just been posted.
  virtual void on_posted(Receive& receive) = 0;
  /// Lets the paths write to a buffer that is about to be granted. Returns false if they cannot yet.
  virtual bool expose(Receive& /*receive*/, size_t /*buffer*/) { return true; }
  /// Whether fencing the paths ends all writes to exposed buffers.
  virtual bool can_fence() const = 0;

  /// The receive with this number modulo kMaxReceives. If there is none, one with no buffers.
  Receive& at(Sequence number) const { return *slots_[number % kMaxReceives]; }
  Buffer* open_buffer(Sequence number, size_t index);
  void note_writers(Receive& receive, const Buffer& buffer, Writers writers);
  /// `length` is 0 if it is unknown.
  void add_chunk(Immediate immediate, Buffer& buffer, size_t nic, size_t length);
  /// Records the size of a buffer's message, or fails the connection if it is too long.
  bool fits(Buffer& buffer, size_t size);
  void settle(Receive& receive, Buffer& buffer);
  void complete(Receive& receive, Buffer& buffer);

  Inbound& inbound_;
  /// It grows within the room that it has reserved, so a connection touches only the memory that it needs. The first
  /// is the one with no buffers.
  std::vector<Receive> receives_;
  Sequence oldest_;      ///< Earlier receives are complete.
  Sequence next_grant_;  ///< Earlier receives have been granted, or needed no grant.
  Sequence owed_;        ///< Earlier receives are granted even while grants are off, and again after a fence.
  Sequence next_;
  Sequence early_seen_;  ///< Counts the messages that came before their grants.
  bool granting_;

 private:
  bool uses(const Region& region) const final;
  void abandon() final;
  bool needs_only_flush(const Request& request) const final;
  void describe_end(message::Close& close) const final { close.completed = oldest_; }

  template <class Predicate>
  bool any_open_buffer(Predicate matches) const;
  bool reserve_immediates(Receive& receive);
  bool grant(Receive& receive);

  std::array<Receive*, kMaxReceives> slots_{};
  FixedQueue<Receive*, kMaxReceives> free_;
  Flushes flushes_;
  ReceiveHandler* handler_ = nullptr;
  bool expects_late_writes_ = false;
  bool may_be_written_ = false;
};

}  // namespace braid
