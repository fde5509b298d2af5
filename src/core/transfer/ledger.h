#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/limits.h"

namespace braid {

/// How a sender divides a message into chunks. The receiver need not know it.
class Cut {
 public:
  Cut() = default;
  Cut(size_t size, size_t chunk_bytes) : size_(static_cast<uint32_t>(size)), step_(size_) {
    if (size <= chunk_bytes) return;
    const size_t pieces = std::min(divide_up(size, chunk_bytes), kMaxChunks);
    step_ = static_cast<uint32_t>(divide_up(divide_up(size, pieces), kLineBytes) * kLineBytes);
    count_ = static_cast<uint32_t>(divide_up(size, step_));
  }

  size_t size() const { return size_; }
  size_t count() const { return count_; }
  bool is_last(size_t chunk) const { return chunk + 1 == count_; }
  size_t offset(size_t chunk) const { return chunk * step_; }
  size_t length(size_t chunk) const { return std::min<size_t>(step_, size_ - offset(chunk)); }

  static size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }

 private:
  uint32_t size_ = 0;
  uint32_t step_ = 0;
  uint32_t count_ = 1;
};

/// The chunks of one message that have arrived. A set, not a count, so that a repeat changes nothing. The last chunk
/// stands for all later numbers too, so the message is whole once no number is missing.
struct Ledger {
  uint64_t bits = 0;
  static_assert(kMaxChunks == 64);

  static Ledger full() { return {~uint64_t{0}}; }

  void add(size_t chunk, bool last) { bits |= (last ? ~uint64_t{0} : 1) << chunk; }
  void add(Ledger other) { bits |= other.bits; }
  bool has(size_t chunk) const { return (bits >> chunk & 1) != 0; }
  bool is_full() const { return *this == full(); }
  /// kMaxChunks if none is.
  size_t first_missing() const { return std::countr_one(bits); }
  bool operator==(const Ledger&) const = default;
};

/// Names a chunk in the 32 bits of an immediate.
struct Immediate {
  uint32_t connection : 16;  ///< The place in the receiving context's table.
  uint32_t receive : 5;      ///< The receive's number, modulo kMaxReceives.
  uint32_t buffer : 3;
  uint32_t chunk : 6;
  uint32_t more : 1;   ///< It is not the message's last chunk.
  uint32_t fills : 1;  ///< The message is as long as the buffer. Otherwise the fabric or a SizeNote tells its size.
};
static_assert(sizeof(Immediate) == 4 && kMaxConnections == 1 << 16 && kMaxReceives == 1 << 5 && kMaxGroup == 1 << 3 &&
              kMaxChunks == 1 << 6);

/// A tagged message is one chunk, so its immediate has only the first three fields.
constexpr unsigned kTagBits = 24;

inline uint32_t make_immediate(ConnectionId connection, Sequence receive, size_t buffer, size_t chunk = 0,
                               bool more = false, bool fills = false) {
  return std::bit_cast<uint32_t>(Immediate{static_cast<uint32_t>(connection % kMaxConnections),
                                           static_cast<uint32_t>(receive % kMaxReceives), static_cast<uint32_t>(buffer),
                                           static_cast<uint32_t>(chunk), more, fills});
}

}  // namespace braid
