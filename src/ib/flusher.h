#pragma once

#include "ib/queue_pair_path.h"

namespace braid::ib {

/// Flushes one NIC's writes by reading a byte of GPU memory through it, on an RC queue pair connected to itself. That
/// needs no link, so it goes on while the port is down.
class Flusher final : PathEvents {
 public:
  Flusher(const NicResources& resources, const VerbsNic::State& state);
  ~Flusher();

  /// Throws if the NIC cannot reach the memory.
  bool flush(const VerbsRegion& region, const std::byte* byte, FlushMark& mark);
  /// Builds the queue pair again if it has failed.
  void maintain();

 private:
  class Loop;

  void on_sent(uint32_t cookie) override;
  void on_error(const char* cause) override;
  void keep_deadline();

  NicResources resources_;
  VerbsNic::State state_;  ///< The last that the port had.
  std::unique_ptr<Loop> loop_;
  bool broken_ = false;            ///< The present queue pair has failed.
  const char* trouble_ = nullptr;  ///< Until a read succeeds.
  Time retry_at_{};
  uint64_t lost_ = 0;  ///< Reads up to this one were posted on an earlier queue pair.
  uint64_t posted_ = 0;
  uint64_t done_ = 0;
  uint64_t denied_ = UINT64_MAX;  ///< The last read whose memory the NIC could not reach.
  uint64_t done_seen_ = 0;
  std::optional<Time> waiting_since_;
};

}  // namespace braid::ib
