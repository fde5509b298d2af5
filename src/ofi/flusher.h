#pragma once

#include <rdma/fi_rma.h>

#include "ofi/endpoint.h"

namespace braid::ofi {

/// Flushes by having an endpoint read a byte of the GPU's memory from itself. Reads complete in any order.
class Flusher {
 public:
  struct Sink {
    std::byte* byte;
    void* descriptor;
  };

  Flusher(Endpoint& endpoint, Sink sink, Duration patience)
      : endpoint_(endpoint), self_(endpoint.insert(endpoint.name())), sink_(sink), patience_(patience) {}

  static constexpr uint32_t kMostReads = 64;

  bool flush(uint64_t address, uint64_t key, FlushMark& mark) {
    const bool open = mark.number != 0 && reads_[mark.number % kMostReads].number == mark.number;
    if (mark.number != 0 && !open && mark.number > failed_) return true;
    const Time now = read_clock();
    if (!open && now >= retry_at_ && read(address, key, now)) mark.number = last_;
    const Read& awaited = reads_[mark.number % kMostReads];
    const Time since =
        mark.number != 0 && awaited.number == mark.number ? awaited.posted : refused_since_.value_or(now);
    if (now - since > patience_) trouble_ = "a read got no answer";
    mark.trouble = trouble_;
    return false;
  }

  void on_read(const Event& event) {
    const uint64_t number = std::exchange(reads_[event.value].number, 0);
    trouble_ = event.error;
    if (event.error == nullptr) return;
    failed_ = std::max(failed_, number);
    retry_at_ = read_clock() + kRetryPeriod;
  }

 private:
  static constexpr Duration kRetryPeriod = std::chrono::milliseconds(10);

  struct Read {
    uint64_t number = 0;  ///< 0 once it has ended.
    Time posted{};
  };

  bool read(uint64_t address, uint64_t key, Time now) {
    const uint32_t slot = (last_ + 1) % kMostReads;
    const bool posted = reads_[slot].number == 0 && endpoint_.post({Event::Kind::read, 0, slot}, [&](void* context) {
      return fi_read(endpoint_.get(), sink_.byte, 1, sink_.descriptor, self_, address, key, context);
    });
    if (posted) reads_[slot] = {++last_, now};
    refused_since_ = posted ? std::nullopt : std::optional(refused_since_.value_or(now));
    return posted;
  }

  Endpoint& endpoint_;
  fi_addr_t self_;
  Sink sink_;
  Duration patience_;
  uint64_t last_ = 0;
  uint64_t failed_ = 0;            ///< The highest number of a read that failed. Earlier ones are made again too.
  const char* trouble_ = nullptr;  ///< Until a read succeeds.
  Time retry_at_{};
  std::optional<Time> refused_since_;
  std::array<Read, kMostReads> reads_{};
};

}  // namespace braid::ofi
