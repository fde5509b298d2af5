#pragma once

#include <array>
#include <vector>

#include "base/fixed_queue.h"
#include "core/session/connection.h"
#include "stats/chunk_profile.h"

namespace braid {

/// The sending end of a connection: matches sends to grants, and feeds their chunks to the peer's paths.
class Sender final : public Connection {
 public:
  Sender(Peer& peer, ConnectionId id);

  /// Returns null if there is no room now. `profiled` is NCCL's handle for its profiler, if it wants events.
  Request* send(std::span<std::byte> message, int tag, const Region* region, void* profiled = nullptr);
  /// Only from within NCCL's call on this connection, before that reports a send as done.
  void report_to(braid_nccl_profiler profiler) {
    if (profile_.due()) report_chunks(profiler);
  }

  bool sends() const override { return true; }
  bool finish(Request& request, int* sizes) override;
  Step step() override;
  bool busy() const override { return !free_.full(); }
  std::optional<Pending> oldest_request() const override;
  bool on_note(NoteKind kind, Bytes note) override;
  void on_close(const message::Close& close) override;

  bool has_chunks_to_post() {
    return !halted() && !ready_.empty() && sends_[ready_.front()].state == Send::State::moving;
  }
  /// Returns the chunk's length.
  size_t on_sent(uint32_t cookie);
  static size_t connection_of(uint32_t cookie) { return cookie >> 16; }
  static uint8_t chunk_of(uint32_t cookie) { return cookie & 0xff; }
  /// Its chunks in flight, if any, will not complete and cannot be sent again.
  void on_chunks_lost(const std::string& path, const char* cause);
  /// The paths are closed at this end: chunks in flight will not complete.
  void on_paths_closed();
  /// Queues what the ledger lacks to be sent again. Returns what is known to be delivered.
  message::ConnectionLedger recover(const message::ConnectionLedger& ledger, bool doubtful);
  /// Whether a ledger that may still grow lacks a chunk that was acknowledged. If a second look finds the same one, the
  /// connection fails.
  bool misses_chunk(const message::ConnectionLedger& ledger, bool second_look);

 private:
  using Index = uint8_t;

  struct Send : Request {
    enum class State : uint8_t {
      free,
      waiting,  ///< For a grant, or for credit to go early.
      matched,  ///< Its eager or size note is still to be added.
      moving,   ///< As chunks.
      copied,   ///< Into a frame.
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
    Send* send = nullptr;  ///< While it is moving.
    uint32_t size = 0;
    bool moved = false;  ///< Chunks were or are being sent to it.
  };

  void fail_unstored();
  bool uses(const Region& region) const override;
  void abandon() override;
  bool awaits_paths() const override;
  void describe_end(message::Close& close) const override;

  bool on_grant(const GrantNote& grant, Bytes buffers);
  void offer(Index target);
  void match(Send& send, Index target);
  bool is_small(const Send& send) const;
  bool may_go_early(const Send& send) const;
  bool copy(Send& send, const EagerNote& note);
  Step step_waiting();
  Step step_ready();
  bool post_chunk(Send& send);
  void settle(Send& send);
  void profile(const Send& send, braid_profiler_type type, size_t rail, size_t path);
  void report_chunks(braid_nccl_profiler profiler);
  void record_end(const Send& send);
  Index index_of(const Send& send) const { return static_cast<Index>(&send - sends_.data()); }
  static Index place_of(Sequence receive, size_t buffer) { return receive % kMaxReceives * kMaxGroup + buffer; }

  std::array<Send, kMaxSends> sends_;
  std::array<Target, kMaxSends> targets_;
  std::vector<uint64_t> keys_;  ///< For each target and each of the peer's NICs.
  FixedQueue<Index, kMaxSends> free_;
  FixedQueue<Index, kMaxSends> waiting_;
  FixedQueue<Index, kMaxSends> ready_;    ///< Matched or moving, with something left to post.
  FixedQueue<Index, kMaxSends> offered_;  ///< Targets with no send yet.

  Sequence next_grant_;                            ///< Grants for earlier receives have come, or never will.
  Sequence completed_;                             ///< From the receiver's last ledger.
  Sequence promised_;                              ///< Its small messages and sizes are in frames before this one.
  std::optional<std::array<uint64_t, 3>> missed_;  ///< A receive, its buffer and its chunk.

  // Early messages race with grants for the same buffers. All that the receiver may not have seen have one tag, so
  // two counters tell which granted buffers they are going to fill.
  int early_tag_ = 0;
  Sequence early_sent_;
  Sequence early_placed_;

  bool asked_ = false;
  int streak_tag_ = 0;
  uint32_t small_streak_ = 0;

  stats::ChunkProfile profile_;
};

}  // namespace braid
