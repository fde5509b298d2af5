#pragma once

#include "ib/pipe.h"

namespace braid::ib {

/// Flushes one NIC's writes by reading a byte of GPU memory through it, on an RC queue pair connected to itself.
class Flusher final : PathEvents {
 public:
  explicit Flusher(const Site& site);
  ~Flusher();

  /// Throws if the NIC cannot reach the memory.
  bool flush(const VerbsRegion& region, const std::byte* byte, FlushMark& mark);
  /// Builds the queue pair, or builds it again.
  void tend();
  void fail(const char* cause) { site_.completions.fail(cause); }

 private:
  class Loop;

  void on_sent(uint32_t /*cookie*/) override { ++done_; }
  void on_error(const char* cause) override;
  void keep_deadline();

  Site site_;
  std::unique_ptr<Loop> loop_;
  const char* failure_ = nullptr;
  int failures_ = 0;  ///< In a row, while the port was up.
  Time retry_at_{};
  uint64_t lost_ = 0;  ///< Reads up to this one were posted on an earlier queue pair.
  uint64_t posted_ = 0;
  uint64_t done_ = 0;
  uint64_t denied_ = UINT64_MAX;  ///< The last read whose memory the NIC could not reach.
  uint64_t done_seen_ = 0;
  std::optional<Time> waiting_since_;
};

}  // namespace braid::ib
