#include "tuner/matcher.h"

#include <algorithm>
#include <map>
#include <set>

namespace braid::tuner {
namespace {

/// The last of the rising values that is not above `wanted`, or else the first. It has no branch to mispredict, which
/// would cost more than all the rest of a decision.
size_t last_up_to(std::span<const uint64_t> values, uint64_t wanted) {
  size_t first = 0;
  for (size_t count = values.size(); count > 1; count -= count / 2)
    first += values[first + count / 2] <= wanted ? count / 2 : 0;
  return first;
}

}  // namespace

// The rules lie in one array, so their addresses give their order in the file.
Matcher::Ladder::Ladder(std::span<const Rule* const> rules) {
  std::map<uint64_t, std::vector<const Rule*>> changes{{0, {}}};
  for (const Rule* rule : rules) {
    changes[rule->bytes.low].push_back(rule);
    if (rule->bytes.high != UINT64_MAX) changes[rule->bytes.high + 1].push_back(rule);
  }
  std::map<Cells, std::set<const Rule*>> active;
  std::vector<const Rule*> firsts;
  for (const auto& [start, changed] : changes) {
    for (const Rule* rule : changed)
      if (auto& alike = active[rule->choice.cells()]; alike.erase(rule) == 0) alike.insert(rule);
    firsts.clear();
    for (const auto& [cells, alike] : active)
      if (!alike.empty()) firsts.push_back(*alike.begin());
    std::sort(firsts.begin(), firsts.end());

    starts_.push_back(start);
    offsets_.push_back(candidates_.size());
    Cells taken = 0;
    for (const Rule* rule : firsts) {
      const Cells cells = rule->choice.cells();
      if ((cells & ~taken) != 0) candidates_.push_back({cells, rule});
      taken |= cells;
    }
  }
  offsets_.push_back(candidates_.size());
}

const Rule* Matcher::Ladder::match(uint64_t bytes, Cells usable) const {
  const size_t step = last_up_to(starts_, bytes);
  for (size_t i = offsets_[step]; i < offsets_[step + 1]; ++i)
    if ((candidates_[i].cells & usable) != 0) return candidates_[i].rule;
  return nullptr;
}

Matcher::Matcher(std::span<const Rule> rules, uint64_t nodes, uint64_t ranks) {
  std::vector<const Rule*> relevant;
  for (const Rule& rule : rules)
    if (rule.scope.fits(nodes, ranks)) relevant.push_back(&rule);
  relevant_ = relevant.size();

  for (size_t collective = 0; collective < ladders_.size(); ++collective) {
    for (const size_t registered : {0, 1}) {
      std::map<Range, std::vector<const Rule*>> by_ops;
      for (const Rule* rule : relevant)
        if (rule->scope.includes(static_cast<int>(collective)) && rule->scope.registered.has(registered))
          by_ops[rule->scope.pipe_ops].push_back(rule);
      Ladders& ladders = ladders_[collective][registered];
      ladders.for_any_ops = Ladder(by_ops[Range()]);
      by_ops.erase(Range());
      for (const auto& [ops, some] : by_ops) {
        ladders.pipe_ops.push_back(ops.low);
        ladders.for_ops.emplace_back(some);
      }
    }
  }
}

const Rule* Matcher::match(const Call& call, Cells usable) const noexcept {
  if (static_cast<size_t>(call.collective) >= ladders_.size()) return nullptr;
  const Ladders& ladders = ladders_[call.collective][call.registered ? 1 : 0];
  const Rule* general = ladders.for_any_ops.match(call.bytes, usable);
  const size_t index = last_up_to(ladders.pipe_ops, call.pipe_ops);
  if (ladders.pipe_ops.empty() || ladders.pipe_ops[index] != call.pipe_ops) return general;
  const Rule* special = ladders.for_ops[index].match(call.bytes, usable);
  return general == nullptr || (special != nullptr && special < general) ? special : general;
}

}  // namespace braid::tuner
