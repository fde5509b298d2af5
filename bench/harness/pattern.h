// The data that ranks send, and its sums.
#pragma once

#include <nccl.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace harness {

struct ElementType {
  std::string_view name;
  ncclDataType_t nccl;
  size_t bytes;
  unsigned mantissa_bits;
  unsigned exponent_bias;
};

inline constexpr ElementType kFloat{"float", ncclFloat32, 4, 23, 127};
inline constexpr ElementType kBfloat16{"bf16", ncclBfloat16, 2, 7, 127};
inline constexpr ElementType kFloat8{"fp8", ncclFloat8e4m3, 1, 3, 7};

/// A stretch of one rank's endless sequence of values, or of the sum of all ranks' sequences.
struct Stretch {
  static constexpr int kSum = -1;
  int source;
  size_t first;
  size_t count;
};

/// The values are integers so small that the type holds every partial sum exactly, so the order in which NCCL adds them
/// does not matter. They repeat after a prime number of elements, so no chunk or slot size hides a misplaced block.
class Pattern {
 public:
  static constexpr size_t kPeriod = 1'048'573;
  using Runs = std::vector<std::span<const std::byte>>;

  static const Pattern& of(const ElementType& type, int ranks);

  /// The bytes of the stretches in order, in runs of at most one period. Each iteration starts at another place.
  Runs bytes(const std::vector<Stretch>& stretches, uint64_t iteration) const;

 private:
  Pattern(const ElementType& type, int ranks);

  size_t element_bytes_;
  std::vector<std::vector<std::byte>> periods_;  ///< One for each rank, and then the sum.
};

/// The same scrambled number on every rank.
uint64_t scramble(uint64_t a, uint64_t b);

}  // namespace harness
