#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace braid {

/// A bounded queue from one thread to one other, with no lock.
template <class T, uint64_t Capacity>
class HandoffQueue {
 public:
  explicit HandoffQueue(uint64_t start = 0) : written_(start), read_seen_(start), read_(start) {}

  bool push(const T& item) {
    const uint64_t at = written_.load(std::memory_order_relaxed);
    if (at - read_seen_ == Capacity) read_seen_ = read_.load(std::memory_order_acquire);
    if (at - read_seen_ == Capacity) return false;
    items_[at % Capacity] = item;
    // Sequentially consistent, so that a consumer that says it sleeps and then finds the queue empty is seen asleep.
    written_.store(at + 1);
    return true;
  }

  /// Hands over what has been pushed so far. Says whether there was anything.
  template <class Consumer>
  bool drain(Consumer consume) {
    const uint64_t end = written_.load();
    uint64_t at = read_.load(std::memory_order_relaxed);
    if (at == end) return false;
    while (at != end) {
      const T item = items_[at % Capacity];
      read_.store(++at, std::memory_order_release);
      consume(item);
    }
    return true;
  }

 private:
  static_assert((Capacity & (Capacity - 1)) == 0, "positions must stay in step when the counters wrap");
  static constexpr size_t kCacheLine = 64;

  alignas(kCacheLine) std::atomic<uint64_t> written_;
  uint64_t read_seen_;
  alignas(kCacheLine) std::atomic<uint64_t> read_;
  alignas(kCacheLine) std::array<T, Capacity> items_;
};

}  // namespace braid
