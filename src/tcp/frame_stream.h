#pragma once

#include "base/fixed_queue.h"
#include "tcp/stream.h"

namespace braid::tcp {

/// Frames in both directions, each after its length. It runs on the caller's thread, because handing a small message
/// to a worker costs more than sending it.
class FrameStream final : public Stream {
 public:
  using Length = uint32_t;
  static constexpr size_t kBufferBytes = sizeof(Length) + kMaxFrameBytes;

  /// All streams of a transport read into `buffer`, which has kBufferBytes.
  FrameStream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events, std::byte* buffer);
  ~FrameStream() override { fence(); }

  void connect(const PathAddress& peer) override;
  bool send_frame(Bytes frame, uint32_t cookie) override;

 private:
  static constexpr size_t kMostFrames = 16;

  struct Frame {
    const std::byte* data;
    Length length;
    uint32_t cookie;
  };

  bool transfer(size_t most_bytes) override;
  void report_results(Arrivals& arrivals) override;
  /// A context that is its own peer has one path for both ends, and needs no socket.
  bool loops_back() const { return mine_.token == theirs_.token; }
  void send();
  void receive();
  /// Reports the whole frames at the start of these bytes, and returns the rest.
  Bytes deliver(Bytes bytes);

  FixedQueue<Frame, kMostFrames> frames_;
  size_t sent_frames_ = 0;  ///< They stay queued until they are reported.
  size_t sent_bytes_ = 0;   ///< Of the next, with its length.
  std::byte* buffer_;
  /// The start of a frame that one read did not bring whole. Its pages cost nothing until that happens.
  std::unique_ptr<std::byte[]> partial_ = std::make_unique_for_overwrite<std::byte[]>(kBufferBytes);
  size_t partial_bytes_ = 0;
  bool reads_now_ = true;
};

}  // namespace braid::tcp
