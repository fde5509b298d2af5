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
    const Time now = read_clock();
    if (mark.deadline == Time()) mark.deadline = now + patience_;
    if (now < mark.deadline - (answered ? patience_ - FlushMark::kSettleTime : Duration())) return false;
    if (!answered) trouble_ = "a read got no answer";
    return true;
  }

  /// Why flushes have become waits. It is told only once.
  const char* take_trouble() { return trouble_ != nullptr && !std::exchange(told_, true) ? trouble_ : nullptr; }

  void on_read(const Event& event) {
    const uint64_t number = std::exchange(open_[event.value], 0);
    if (event.error == nullptr) return;
    failed_ = std::max(failed_, number);
    trouble_ = event.error;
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
  const char* trouble_ = nullptr;
  bool told_ = false;
  std::array<uint64_t, kMostReads> open_{};
};

}  // namespace braid::rdm
