#include "tuner/rule.h"

#include "base/format.h"

namespace braid::tuner {
namespace {

int or_minus_one(int channels) { return channels == 0 ? -1 : channels; }

}  // namespace

Cells offered(int collective) {
  constexpr Cells kByRing = cells_for(kRing, kAny);
  constexpr Cells kInSwitches = cells_for(kCollnetDirect, kSimple) | cells_for(kNvls, kSimple);
  constexpr Cells kByTrees = cells_for(kTree, kAny) | cells_for(kCollnetChain, kSimple) | cells_for(kNvlsTree, kSimple);
  Cells cells = kByRing;
  if (collective == kAny || collective == kAllReduce) cells |= kInSwitches | kByTrees;
  if (collective == kAny || collective == kAllGather || collective == kReduceScatter)
    cells |= kInSwitches | cells_for(kPat, kSimple);
  return cells;
}

std::string text_of(Range range) {
  if (range.any()) return "-1";
  if (range.high == UINT64_MAX) return formatted("{}-*", range.low);
  return range.low == range.high ? std::to_string(range.low) : formatted("{}-{}", range.low, range.high);
}

std::string text_of(const Choice& choice) {
  return formatted("{}/{}{}", name_in(kAlgorithms, choice.algorithm), name_in(kProtocols, choice.protocol),
                   choice.channels == 0 ? "" : formatted("/{}", choice.channels));
}

std::string text_of(const Rule& rule) {
  const auto& [scope, bytes, choice, line] = rule;
  return formatted("{},{},{},{},{},{},{},{},{},{}{}", name_in(kCollectives, scope.collective), bytes.low, bytes.high,
                   name_in(kAlgorithms, choice.algorithm), name_in(kProtocols, choice.protocol),
                   or_minus_one(choice.channels), text_of(scope.nodes), text_of(scope.ranks), text_of(scope.pipe_ops),
                   text_of(scope.registered), choice.chunk_bytes == 0 ? "" : formatted(",{}", choice.chunk_bytes));
}

}  // namespace braid::tuner
