#pragma once

#include <rdma/fi_rma.h>

#include "rdm/endpoint.h"

namespace braid::rdm {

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
    if (mark.number == 0 && read(address, key)) mark.number = last_;
    const bool answered = mark.number != 0 && open_[mark.number % kMostReads] != mark.number;
    if (answered && mark.number > failed_) return true;
    // A NIC that has failed cannot flush, and must not fail the job. No write lingers on a PCIe link for this long.
    constexpr Duration kSettleTime = std::chrono::milliseconds(10);
    const Time now = read_clock();
    if (mark.deadline == Time()) mark.deadline = now + patience_;
    return now >= mark.deadline - (answered ? patience_ - kSettleTime : Duration());
  }

  void on_read(const Event& event) {
    const uint64_t number = std::exchange(open_[event.value], 0);
    if (event.error != nullptr) failed_ = std::max(failed_, number);
  }

 private:
  bool read(uint64_t address, uint64_t key) {
    const uint32_t slot = (last_ + 1) % kMostReads;
    const bool posted = open_[slot] == 0 && endpoint_.post({Event::Kind::read, 0, slot}, [&](void* context) {
      return fi_read(endpoint_.get(), sink_.byte, 1, sink_.descriptor, self_, address, key, context);
    });
    if (posted) open_[slot] = ++last_;
    return posted;
  }

  Endpoint& endpoint_;
  fi_addr_t self_;
  Sink sink_;
  Duration patience_;
  uint64_t last_ = 0;
  uint64_t failed_ = 0;  ///< The last read that did.
  std::array<uint64_t, kMostReads> open_{};
};

}  // namespace braid::rdm
