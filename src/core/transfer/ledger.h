#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/limits.h"

namespace braid {

/// How a message is divided into chunks. Both ends derive it from the size, so no chunk needs to carry a length.
class Cut {
 public:
  Cut() = default;
  Cut(size_t size, size_t chunk_bytes) : size_(static_cast<uint32_t>(size)) {
    const size_t pieces = std::clamp<size_t>(divide_up(size, chunk_bytes), 1, kMaxChunks);
    step_ = static_cast<uint32_t>(std::max<size_t>(divide_up(divide_up(size, pieces), kLineBytes), 1) * kLineBytes);
  }

  size_t size() const { return size_; }
  size_t count() const { return std::max<size_t>(divide_up(size_, step_), 1); }
  size_t offset(size_t chunk) const { return chunk * step_; }
  size_t length(size_t chunk) const { return std::min<size_t>(step_, size_ - offset(chunk)); }

 private:
  static size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }

  uint32_t size_ = 0;
  uint32_t step_ = kLineBytes;
};

/// The chunks of one message that have arrived. A set, not a count, so that a repeat changes nothing.
struct Ledger {
  std::array<uint64_t, kMaxChunks / 64> words{};

  static Ledger full(size_t count) {
    Ledger ledger;
    for (size_t chunk = 0; chunk < count; ++chunk) ledger.add(chunk);
    return ledger;
  }

  void add(size_t chunk) { words[chunk / 64] |= uint64_t{1} << chunk % 64; }
  void add(const Ledger& other) {
    for (size_t i = 0; i < words.size(); ++i) words[i] |= other.words[i];
  }
  bool has(size_t chunk) const { return (words[chunk / 64] >> chunk % 64 & 1) != 0; }

  /// Whether chunks 0 to count - 1 are all here.
  bool covers(size_t count) const {
    size_t leading = 0;
    for (size_t i = 0; i < words.size() && leading == 64 * i; ++i) leading += std::countr_one(words[i]);
    return leading >= count;
  }
};

/// Names a chunk in the 32 bits of an immediate.
struct Immediate {
  uint32_t connection : 16;  ///< The place in the receiving context's table.
  uint32_t receive : 5;      ///< The receive's number, modulo kMaxReceives.
  uint32_t buffer : 3;
  uint32_t chunk : 7;
  uint32_t fills : 1;  ///< The message is as long as the buffer. Otherwise the fabric or a SizeNote tells its size.
};
static_assert(sizeof(Immediate) == 4 && kMaxConnections == 1 << 16 && kMaxReceives == 1 << 5 && kMaxGroup == 1 << 3 &&
              kMaxChunks == 1 << 7);

/// A tagged message is one chunk, so its immediate has only the first three fields.
constexpr unsigned kTagBits = 24;

inline uint32_t make_immediate(ConnectionId connection, Sequence receive, size_t buffer, size_t chunk, bool fills) {
  return std::bit_cast<uint32_t>(Immediate{static_cast<uint32_t>(connection % kMaxConnections),
                                           static_cast<uint32_t>(receive % kMaxReceives), static_cast<uint32_t>(buffer),
                                           static_cast<uint32_t>(chunk), fills});
}

}  // namespace braid
