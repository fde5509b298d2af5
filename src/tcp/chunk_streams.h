// A chunk is a header and its bytes, which the receiver reads straight into their place. It answers each with one byte.
// Both movers work this way, as a grant names its buffer under either.
#pragma once

#include "tcp/regions.h"
#include "tcp/stream.h"

namespace braid::tcp {

struct ChunkHeader {
  uint64_t key;
  uint64_t offset;
  uint32_t length;
  uint32_t immediate;
};

/// It dials when it is given its first chunk, so a path that is never used costs no socket.
class SendingStream final : public Stream {
 public:
  SendingStream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events);
  ~SendingStream() override { fence(); }

  bool send_chunk(const Chunk& chunk) override;
  uint64_t bytes_moved() override;

 private:
  static constexpr size_t kMostChunks = 32;

  struct Post {
    ChunkHeader header;
    std::byte* data;
    uint32_t cookie;
  };

  bool wants_socket() const override { return posted_ > 0; }
  bool transfer(size_t most_bytes) override;
  void report_results(Arrivals& arrivals) override;
  void send(size_t most_bytes);
  void read_acknowledgements();

  std::array<Post, kMostChunks> posts_;
  // Counts of chunks. The transport writes the first two, and the reactor the rest.
  std::atomic<uint64_t> posted_ = 0;
  uint64_t reported_ = 0;
  alignas(64) std::atomic<uint64_t> acknowledged_ = 0;
  uint64_t sent_ = 0;
  size_t sent_bytes_ = 0;  ///< Of the next chunk, with its header.
  std::atomic<uint64_t> all_bytes_ = 0;
};

class ReceivingStream final : public Stream {
 public:
  ReceivingStream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events, const Regions& regions,
                  Mover mover, size_t nic);
  ~ReceivingStream() override { fence(); }

  bool receive_chunk(const Chunk& /*chunk*/) override { return usable(); }
  uint64_t bytes_moved() override { return all_bytes_; }

 private:
  static constexpr size_t kMostArrivals = 64;

  struct Arrival {
    uint32_t immediate;
    uint32_t length;
  };

  bool transfer(size_t most_bytes) override;
  void report_results(Arrivals& arrivals) override;
  /// Returns the bytes read.
  size_t receive(size_t most_bytes);
  bool has_room() const { return arrived_ - reported_ < kMostArrivals; }
  void begin_chunk();
  void end_chunk();
  void acknowledge();

  const Regions& regions_;
  Mover mover_;
  size_t nic_;
  std::array<Arrival, kMostArrivals> arrivals_;
  // Counts of chunks. The transport writes the first, and the reactor the rest.
  std::atomic<uint64_t> reported_ = 0;
  alignas(64) std::atomic<uint64_t> arrived_ = 0;
  uint64_t acknowledged_ = 0;
  std::atomic<uint64_t> all_bytes_ = 0;
  ChunkHeader header_{};
  size_t header_bytes_ = 0;
  std::span<std::byte> missing_;  ///< Of the chunk that is being read.
  Time due_{};                    ///< When it would be in, if the wire were no limit.
};

}  // namespace braid::tcp
