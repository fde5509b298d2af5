#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>

namespace braid::sim {

/// SplitMix64. The standard distributions differ between libraries, and a seed must mean the same run everywhere.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  size_t below(size_t bound) { return next() % bound; }
  size_t between(size_t least, size_t most) { return least + below(most - least + 1); }
  bool chance(size_t percent) { return percent >= 100 || below(100) < percent; }

  template <class T = size_t>
  T one_of(std::initializer_list<std::type_identity_t<T>> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class T>
  void shuffle(std::span<T> items) {
    for (size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  uint64_t state_;
};

}  // namespace braid::sim
