#include "tuner/lint.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/format.h"
#include "base/number.h"

namespace braid::tuner {
namespace {

/// A rule as it is for one collective: its scope, and its cells if they need special switches, because later rules are
/// then its fallback.
using Reach = std::array<Range, 6>;
constexpr size_t kFirstLoose = 1;  ///< The places from here on may be any.

Reach reach_of(int collective, const Scope& scope, Range cells = {}) {
  return {Range::only(collective), scope.nodes, scope.ranks, scope.pipe_ops, scope.registered, cells};
}

Reach reach_of(int collective, const Rule& rule) {
  const bool special = rule.choice.algorithm > kRing;
  return reach_of(collective, rule.scope, special ? Range::only(rule.choice.cells() & offered(collective)) : Range());
}

bool is_for(int collective, const Rule& rule) {
  return rule.scope.includes(collective) && (rule.choice.cells() & offered(collective)) != 0;
}

std::vector<int> collectives_of(const Rule& rule) {
  std::vector<int> some;
  for (int collective = kBroadcast; collective <= kAllReduce; ++collective)
    if (is_for(collective, rule)) some.push_back(collective);
  return some;
}

bool covers(const Reach& wide, const Reach& narrow) {
  return std::equal(wide.begin(), wide.end(), narrow.begin(), [](Range a, Range b) { return a.covers(b); });
}

/// The sizes that have a rule, for each reach.
class Coverage {
 public:
  /// From the first size of each run to its last. Runs neither overlap nor touch.
  using Runs = std::map<uint64_t, uint64_t>;

  void add(const Reach& reach, Range bytes) {
    const auto [entry, fresh] = runs_.try_emplace(reach);
    const auto is_span = [](Range range) { return !range.any() && range.low != range.high; };
    if (fresh && std::ranges::any_of(reach, is_span) && spanning_.size() < kMostSpanning)
      spanning_.emplace_back(reach, &entry->second);

    Runs& runs = entry->second;
    auto next = runs.upper_bound(bytes.low);
    if (next != runs.begin() && touches(std::prev(next)->second, bytes.low)) --next;
    for (; next != runs.end() && touches(bytes.high, next->first); next = runs.erase(next))
      bytes = {std::min(bytes.low, next->first), std::max(bytes.high, next->second)};
    runs.emplace(bytes.low, bytes.high);
  }

  /// Whether each of these sizes has a rule for all of the reach.
  bool has(const Reach& reach, Range bytes) const {
    const std::set<const Runs*> wider = covering(reach);
    for (uint64_t size = bytes.low;;) {
      std::optional<uint64_t> last;
      for (const Runs* runs : wider)
        if (const auto next = runs->upper_bound(size); next != runs->begin() && std::prev(next)->second >= size)
          last = std::max(last.value_or(0), std::prev(next)->second);
      if (!last || *last >= bytes.high) return last.has_value();
      size = *last + 1;
    }
  }

  /// The sizes around this one that have no rule, unless it has one.
  std::optional<Range> gap_at(const Reach& reach, uint64_t size) const {
    Range gap;
    for (const Runs* runs : covering(reach)) {
      const auto next = runs->upper_bound(size);
      if (next != runs->end()) gap.high = std::min(gap.high, next->first - 1);
      if (next == runs->begin()) continue;
      if (std::prev(next)->second >= size) return {};
      gap.low = std::max(gap.low, std::prev(next)->second + 1);
    }
    return gap;
  }

 private:
  /// Each is tried for every rule. Those beyond still cover rules with the very same ranges.
  static constexpr size_t kMostSpanning = 1000;

  static bool touches(uint64_t last, uint64_t first) { return last >= first || last + 1 == first; }

  // Most reaches have one value or any in each place, and can be looked up.
  std::set<const Runs*> covering(const Reach& reach) const {
    std::vector<Reach> wider{reach};
    for (size_t place = kFirstLoose; place < reach.size(); ++place)
      for (size_t i = reach[place].any() ? 0 : wider.size(); i-- > 0;) wider.emplace_back(wider[i])[place] = {};
    std::set<const Runs*> found;
    for (const Reach& one : wider)
      if (const auto entry = runs_.find(one); entry != runs_.end()) found.insert(&entry->second);
    for (const auto& [one, runs] : spanning_)
      if (covers(one, reach)) found.insert(runs);
    return found;
  }

  std::map<Reach, Runs> runs_;
  std::vector<std::pair<Reach, const Runs*>> spanning_;
};

std::string shadowing(std::span<const Rule* const> earlier, const Rule& rule, int collective) {
  const Rule& first = **std::ranges::find_if(earlier, [&](const Rule* other) {
    return other->bytes.has(rule.bytes.low) && is_for(collective, *other) &&
           covers(reach_of(collective, *other), reach_of(collective, rule));
  });
  const bool alone =
      first.bytes.covers(rule.bytes) && std::ranges::includes(collectives_of(first), collectives_of(rule));
  const bool fallback = !alone || (rule.choice.cells() & offered(collective) & ~first.choice.cells()) != 0;
  return formatted("the rule is shadowed by line {}{}, so it {}; move it up or remove it", first.line,
                   alone ? "" : " and others",
                   fallback ? "applies only where the library rules out the earlier choice" : "never applies");
}

/// A gap of more than a doubling is taken as meant.
bool looks_like_a_slip(Range gap) {
  if (gap.high == UINT64_MAX) return gap.low == 1ULL << 31 || gap.low == 1ULL << 32;
  return gap.low > 0 && gap.high / 2 < gap.low - 1;
}

std::string describe(Range gap, bool follows) {
  if (gap.high == UINT64_MAX)
    return formatted("the rule leaves a gap from {} up, as sizes have 64 bits; write -1 for no limit",
                     size_text(gap.low));
  return formatted(
      "a gap from {} to {} bytes {} the rule; both bounds of a rule are inclusive, so close it unless it is meant",
      gap.low, gap.high, follows ? "follows" : "precedes");
}

void find_gaps(std::span<const Rule* const> rules, std::vector<Finding>& findings) {
  Coverage coverage;
  for (const Rule* rule : rules)
    for (const int collective : collectives_of(*rule)) coverage.add(reach_of(collective, rule->scope), rule->bytes);
  std::set<std::pair<Scope, Range>> named;
  for (const bool follows : {true, false}) {
    for (const Rule* rule : rules) {
      if (follows ? rule->bytes.high == UINT64_MAX : rule->bytes.low == 0) continue;
      for (const int collective : collectives_of(*rule)) {
        const auto gap =
            coverage.gap_at(reach_of(collective, rule->scope), follows ? rule->bytes.high + 1 : rule->bytes.low - 1);
        if (gap && looks_like_a_slip(*gap) && findings.size() < kMaxFindings && named.emplace(rule->scope, *gap).second)
          findings.push_back({rule->line, describe(*gap, follows)});
      }
    }
  }
}

}  // namespace

std::string why_too_few(uint64_t nodes, int algorithm) {
  return algorithm == kNvlsTree && nodes == 1 ? "nvls_tree needs several nodes" : "";
}

std::string why_impossible(const Rule& rule) {
  const auto& [scope, bytes, choice, line] = rule;
  if ((choice.cells() & offered(scope.collective)) == 0)
    return formatted("the library has no {} for {}", text_of(Choice{choice.algorithm, choice.protocol}),
                     scope.collective == kAny ? "any collective" : kCollectives.at(scope.collective));
  if (scope.nodes.high == 0) return "a communicator has at least 1 node";
  if (scope.ranks.high < 2) return "a communicator of fewer than 2 ranks never asks the tuner";
  if (scope.pipe_ops.high == 0) return "numPipeOps is at least 1";
  if (scope.nodes.low > scope.ranks.high) return "it has more nodes than ranks";
  return why_too_few(scope.nodes.high, choice.algorithm);
}

std::vector<Finding> lint(std::span<const Rule> rules) {
  std::vector<Finding> findings;
  std::vector<const Rule*> possible;
  Coverage coverage;
  for (const Rule& rule : rules) {
    if (findings.size() >= kMaxFindings) return findings;
    if (const std::string why = why_impossible(rule); !why.empty()) {
      findings.push_back({rule.line, formatted("the rule can never apply: {}", why)});
      continue;
    }
    if (!rule.scope.registered.any()) findings.push_back({rule.line, std::string(kDecidedAlone)});
    const std::vector<int> collectives = collectives_of(rule);
    if (std::ranges::all_of(collectives, [&](int one) { return coverage.has(reach_of(one, rule), rule.bytes); }))
      findings.push_back({rule.line, shadowing(possible, rule, collectives.back())});
    for (const int collective : collectives) coverage.add(reach_of(collective, rule), rule.bytes);
    possible.push_back(&rule);
  }
  find_gaps(possible, findings);
  std::stable_sort(findings.begin(), findings.end(), [](const auto& a, const auto& b) { return a.line < b.line; });
  return findings;
}

}  // namespace braid::tuner
