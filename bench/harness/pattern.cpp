#include "harness/pattern.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

namespace harness {
namespace {

void store(const ElementType& type, uint64_t integer, std::byte* element) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  if (integer != 0) {
    const uint64_t exponent = std::bit_width(integer) - 1;
    const uint64_t fraction = (integer - (uint64_t{1} << exponent)) << type.mantissa_bits >> exponent;
    bits = (exponent + type.exponent_bias) << type.mantissa_bits | fraction;
  }
  std::memcpy(element, &bits, type.bytes);
}

}  // namespace

uint64_t scramble(uint64_t a, uint64_t b) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  uint64_t mixed = (a + 1) * kGoldenRatio + b;
  for (int pass = 0; pass < 3; ++pass) mixed = (mixed ^ (mixed >> 29)) * kGoldenRatio;
  return mixed >> 16;
}

const Pattern& Pattern::of(const ElementType& type, int ranks) {
  static std::map<std::pair<ncclDataType_t, int>, Pattern> made;
  const std::pair key(type.nccl, ranks);
  if (!made.contains(key)) made.emplace(key, Pattern(type, ranks));
  return made.at(key);
}

Pattern::Pattern(const ElementType& type, int ranks)
    : element_bytes_(type.bytes), periods_(ranks + 1, std::vector<std::byte>(kPeriod * type.bytes)) {
  const uint64_t largest_exact_sum = uint64_t{2} << type.mantissa_bits;
  const uint64_t choices = largest_exact_sum / ranks + 1;
  for (size_t position = 0; position < kPeriod; ++position) {
    uint64_t sum = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const uint64_t value = scramble(rank, position) % choices;
      store(type, value, &periods_[rank][position * type.bytes]);
      sum += value;
    }
    store(type, sum, &periods_.back()[position * type.bytes]);
  }
}

Pattern::Runs Pattern::bytes(const std::vector<Stretch>& stretches, uint64_t iteration) const {
  Runs runs;
  for (const Stretch& stretch : stretches) {
    const std::span period(stretch.source == Stretch::kSum ? periods_.back() : periods_.at(stretch.source));
    size_t position = (scramble(iteration, 0) + stretch.first) % kPeriod;
    for (size_t left = stretch.count; left > 0; position = 0) {
      const size_t count = std::min(left, kPeriod - position);
      runs.push_back(period.subspan(position * element_bytes_, count * element_bytes_));
      left -= count;
    }
  }
  return runs;
}

}  // namespace harness
