#pragma once

#include <array>
#include <vector>

#include "base/fixed_queue.h"
#include "core/failover/outbound.h"
#include "stats/chunk_profile.h"

namespace braid {

/// The sending end of a connection: matches sends to grants, feeds their chunks to the peer's paths, and sends again
/// what a fence shows to be lost. A subclass for each wire protocol says how a send travels.
class Sender : public Connection {
 public:
  struct Parts : Connection::Parts {
    Rails& rails;
    Outbound& outbound;
  };

  /// Returns null if there is no room now. `profiled` is NCCL's handle for its profiler, if it wants events.
  Request* send(std::span<std::byte> message, int tag, const Region* region, void* profiled = nullptr);
  /// Only from within NCCL's call on this connection, before that reports a send as done.
  void report_to(braid_nccl_profiler profiler) {
    if (profile_.due()) report_chunks(profiler);
  }

  bool sends() const final { return true; }
  bool finish(Request& request, int* sizes) final;
  bool busy() const final { return free_.size() < sends_.size(); }
  std::optional<Pending> oldest_request() const final;
  bool on_note(NoteKind kind, Bytes note) override;
  void on_close(const message::Close& close) final;

  bool has_grant() const { return !offered_.empty(); }
  bool has_chunks_to_post() {
    return !halted() && !ready_.empty() && sends_[ready_.front()].state == Send::State::moving;
  }
  // A chunk's cookie holds its connection's place, its send and its number.
  static size_t connection_of(uint32_t cookie) { return cookie >> 16; }
  static uint8_t chunk_of(uint32_t cookie) { return cookie & 0xff; }
  size_t length_of(uint32_t cookie) const { return sends_[cookie >> 8 & 0xff].cut.length(chunk_of(cookie)); }
  virtual void on_sent(uint32_t cookie, size_t path);
  /// Its chunks in flight, if any, will not complete and cannot be sent again.
  void on_chunks_lost(const std::string& path, const char* cause);
  /// The paths are closed at this end: chunks in flight will not complete.
  void on_paths_closed();
  /// Queues what the ledger lacks to be sent again. Returns what is known to be delivered.
  message::ConnectionLedger recover(const message::ConnectionLedger& ledger, bool doubtful);
  /// Whether a ledger that may still grow lacks a chunk that was acknowledged. If a second look finds the same one, the
  /// connection fails.
  bool misses_chunk(const message::ConnectionLedger& ledger, bool second_look);

 protected:
  using Index = uint8_t;

  struct Send : Request {
    enum class State : uint8_t {
      free,
      waiting,  ///< For a grant, or for credit to go early.
      matched,  ///< It has its buffer, and nothing of it has left.
      moving,   ///< Its chunks are being sent.
      copied,   ///< It has been copied into a frame.
      done,
    };
    State state = State::free;
    Index target = 0;
    uint16_t next_chunk = 0;
    uint16_t in_flight = 0;
    int tag = 0;
    std::byte* data = nullptr;
    const Region* region = nullptr;
    void* profiled = nullptr;
    Cut cut;
    Sequence number = 0;  ///< Of its receive, or once copied, of its frame.
    Ledger delivered;
  };

  /// A granted buffer. It outlives its send, until the same place is granted again, as the record of what was
  /// delivered.
  struct Target {
    Sequence receive = 0;
    Epoch epoch = 0;
    GrantedBuffer buffer{};
    Send* send = nullptr;  ///< The send that fills it, while its chunks are being sent.
    uint32_t size = 0;
    bool moved = false;  ///< Chunks were or are being sent to it.

    Ledger delivered() const { return send != nullptr ? send->delivered : Ledger::full(); }
  };

  Sender(const Parts& parts, ConnectionId id);

  virtual void on_posted(const Send& send) = 0;
  /// Returns false if the grant makes no sense.
  virtual bool on_grant(const GrantNote& grant) = 0;
  /// Whether a message that left before its grant is going to fill a buffer with this tag.
  virtual bool claims_buffer(int tag) = 0;

  void begin_chunks(Send& send, size_t chunk_bytes);
  /// Posts the next chunk of the first send in `ready_`. `fills` goes into its immediate.
  Step post_chunk(Send& send, std::optional<size_t> path, bool fills);
  /// Notes that sends will be reported done on the strength of the frames so far, and returns their end.
  Sequence promise();
  void profile(const Send& send, braid_profiler_type type, size_t rail, size_t path);

  Rails& rails_;
  Outbound& outbound_;
  // These three grow within the room that they have reserved, so a connection touches only the memory that it needs.
  std::vector<Send> sends_;
  std::vector<Target> targets_;
  std::vector<uint64_t> keys_;  ///< For each target and each of the peer's NICs.
  FixedQueue<Index, kMaxSends> waiting_;
  FixedQueue<Index, kMaxSends> ready_;  ///< Matched or moving, with something left to post.
  Sequence next_grant_;                 ///< Grants for earlier receives have come, or never will.

 private:
  void fail_unstored();
  bool uses(const Region& region) const final;
  void abandon() final;
  bool awaits_paths() const final;
  void describe_end(message::Close& close) const final;

  bool take_grant(const GrantNote& grant, Bytes buffers);
  void offer(Index target);
  void match(Send& send, Index target);
  void settle(Send& send);
  void report_chunks(braid_nccl_profiler profiler);
  void record_end(const Send& send);
  /// Null unless chunks have been sent to this buffer.
  const Target* moved_to(const message::BufferLedger& buffer) const;
  Index index_of(const Send& send) const { return static_cast<Index>(&send - sends_.data()); }
  /// Most receives have one buffer, so those come first.
  static Index place_of(Sequence receive, size_t buffer) { return buffer * kMaxReceives + receive % kMaxReceives; }

  FixedQueue<Index, kMaxSends> free_;
  FixedQueue<Index, kMaxSends> offered_;           ///< Targets with no send yet.
  Sequence completed_;                             ///< From the receiver's last ledger.
  Sequence promised_;                              ///< Its small messages and sizes are in frames before this one.
  std::optional<std::array<uint64_t, 3>> missed_;  ///< A receive, its buffer and its chunk.
  stats::ChunkProfile profile_;
};

}  // namespace braid
