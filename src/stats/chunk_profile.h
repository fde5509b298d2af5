#pragma once

#include <braid/nccl_net.h>
#include <braid/profiler.h>

#include <array>
#include <span>

namespace braid::stats {

/// One connection's events for NCCL's profiler.
///
/// Any thread may post or complete a chunk, but NCCL's handles are sure to be valid only while it is inside a call on
/// that connection. So events wait here until then. Like NCCL's own transports, it stops none on abort.
class ChunkProfile {
 public:
  /// A chunk beyond this many in flight is not reported.
  static constexpr size_t kCapacity = 128;

  struct Chunk {
    void* handle;  ///< NCCL's for the send, and once it is started, the profiler's for the event.
    uint32_t offset;
    uint32_t length;
    uint8_t type;
    uint8_t send;
    uint8_t chunk;
    uint8_t rail;
    uint8_t path;
    bool started = false;
    bool ended = false;
  };

  void begin(const Chunk& chunk) {
    if (count_ == kCapacity) return;
    chunks_[count_++] = chunk;
    due_ = true;
  }

  template <class Predicate>
  void end_if(Predicate matches) {
    for (Chunk& chunk : std::span(chunks_).first(count_))
      if (matches(chunk)) due_ = chunk.ended = true;
  }

  bool due() const { return due_; }

  /// `name` fills in the two ends of a rail.
  template <class Name>
  void report(braid_nccl_profiler profiler, Name name) {
    size_t kept = 0;
    for (Chunk& chunk : std::span(chunks_).first(count_)) {
      if (!chunk.started) {
        braid_profiler_event event{chunk.type, chunk.path, chunk.chunk, 0, chunk.offset, chunk.length};
        name(chunk.rail, event);
        void* handle = nullptr;
        // A profiler's trouble is no reason to fail a job.
        const bool taken = profiler(&handle, kStart, chunk.handle, BRAID_PROFILER_ID, &event) == BRAID_NCCL_SUCCESS;
        chunk.handle = taken ? handle : nullptr;
        chunk.started = true;
      }
      if (chunk.handle == nullptr) continue;
      if (chunk.ended)
        profiler(&chunk.handle, kStop, nullptr, 0, nullptr);
      else
        chunks_[kept++] = chunk;
    }
    count_ = kept;
    due_ = false;
  }

 private:
  static constexpr int kStart = 0;
  static constexpr int kStop = 1;

  size_t count_ = 0;
  bool due_ = false;
  std::array<Chunk, kCapacity> chunks_{};
};

}  // namespace braid::stats
