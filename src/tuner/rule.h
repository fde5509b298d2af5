// A rule, in NCCL's numbering of collectives, algorithms and protocols.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/nccl_list.h"

namespace braid::tuner {

constexpr std::array<std::string_view, 7> kAlgorithms{"tree",      "ring", "collnet_direct", "collnet_chain", "nvls",
                                                      "nvls_tree", "pat"};
constexpr std::array<std::string_view, 3> kProtocols{"ll", "ll128", "simple"};

enum Collective : int { kBroadcast, kReduce, kAllGather, kReduceScatter, kAllReduce };
enum Algorithm : int { kTree, kRing, kCollnetDirect, kCollnetChain, kNvls, kNvlsTree, kPat };
enum Protocol : int { kLl, kLl128, kSimple };
constexpr int kAny = -1;

/// A set of pairs of an algorithm and a protocol: the cells of the library's cost table.
using Cells = uint32_t;

/// Either may be kAny.
constexpr Cells cells_for(int algorithm, int protocol) {
  const Cells row = protocol == kAny ? 7U : 1U << protocol;
  return algorithm == kAny ? row * 01111111U : row << (3 * algorithm);
}

/// All that any release of NCCL or RCCL has for the collective, on any hardware.
Cells offered(int collective);

/// Both bounds are in it.
struct Range {
  uint64_t low = 0;
  uint64_t high = UINT64_MAX;

  static Range only(uint64_t value) { return {value, value}; }
  bool any() const { return *this == Range(); }
  bool has(uint64_t value) const { return low <= value && value <= high; }
  bool covers(Range other) const { return low <= other.low && other.high <= high; }
  auto operator<=>(const Range&) const = default;
};

struct Choice {
  int algorithm = kAny;
  int protocol = kAny;
  int channels = 0;  ///< 0 leaves it to the library, as it does for the chunk.
  uint32_t chunk_bytes = 0;

  Cells cells() const { return cells_for(algorithm, protocol); }
  auto operator<=>(const Choice&) const = default;
};

/// The calls that a rule is for, whatever their size.
struct Scope {
  int collective = kAny;
  Range nodes;
  Range ranks;
  Range pipe_ops;  ///< One value or any, like `registered`.
  Range registered;

  bool includes(int other) const { return collective == kAny || collective == other; }
  bool fits(uint64_t node_count, uint64_t rank_count) const { return nodes.has(node_count) && ranks.has(rank_count); }
  auto operator<=>(const Scope&) const = default;
};

struct Rule {
  Scope scope;
  Range bytes;
  Choice choice;
  size_t line = 0;
};

/// What the library asks about.
struct Call {
  int collective = 0;
  uint64_t bytes = 0;
  uint64_t pipe_ops = 1;
  bool registered = false;
};

/// `*` for kAny.
template <size_t Count>
std::string_view name_in(const std::array<std::string_view, Count>& names, int index) {
  return index == kAny ? "*" : names.at(index);
}

/// Of a count: `4`, `2-16`, or `-1` for any.
std::string text_of(Range range);
/// `ring/ll`, or `ring/ll/4` with its channels.
std::string text_of(const Choice& choice);
/// As a line of a file. The vendors' tuners can read it unless the rule needs one of our additions.
std::string text_of(const Rule& rule);

}  // namespace braid::tuner
