// The matcher and the linter against plain loops, on seeded random rules.
#include <random>
#include <set>

#include "functional/host/helpers.h"
#include "tuner/lint.h"
#include "tuner/matcher.h"

namespace braid::test {
namespace {

using namespace tuner;

constexpr int kSeeds = 200;
/// Few values, so that rules often meet.
constexpr uint64_t kSizes[] = {0, 1, 2, 3, 4, 5, 6, 7, 1ULL << 40, UINT64_MAX - 1, UINT64_MAX};

class Maker {
 public:
  explicit Maker(int seed) : random_(seed) {}

  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  uint64_t size() { return kSizes[below(std::size(kSizes))]; }

  std::vector<Rule> rules(size_t most, size_t algorithms) {
    std::vector<Rule> made(below(most));
    for (size_t i = 0; i < made.size(); ++i) {
      const uint64_t one = size();
      const uint64_t other = size();
      made[i] = {{below(6) - 1, counts(1), counts(4), value(1, 3), value(0, 2)},
                 {std::min(one, other), std::max(one, other)},
                 {below(algorithms + 1) - 1, below(4) - 1, below(3)},
                 i + 1};
    }
    return made;
  }

 private:
  Range value(uint64_t least, size_t count) { return below(3) > 0 ? Range() : Range::only(least + below(count)); }
  Range counts(uint64_t least) {
    const uint64_t low = least + below(3);
    return below(2) > 0 ? Range() : Range{low, low + below(2)};
  }

  std::mt19937_64 random_;
};

const Rule* first_fit(std::span<const Rule> rules, uint64_t nodes, uint64_t ranks, const Call& call, Cells usable) {
  const auto within = [](uint64_t value, Range range) { return value >= range.low && value <= range.high; };
  for (const Rule& rule : rules) {
    const Scope& scope = rule.scope;
    if ((scope.collective != kAny && scope.collective != call.collective) || !within(call.bytes, rule.bytes) ||
        !within(nodes, scope.nodes) || !within(ranks, scope.ranks) || !within(call.pipe_ops, scope.pipe_ops) ||
        !within(call.registered ? 1 : 0, scope.registered))
      continue;
    for (int cell = 0; cell < 21; ++cell)
      if ((usable >> cell & 1) != 0 && (rule.choice.algorithm == kAny || rule.choice.algorithm == cell / 3) &&
          (rule.choice.protocol == kAny || rule.choice.protocol == cell % 3))
        return &rule;
  }
  return nullptr;
}

TEST(matcher_agrees_with_a_plain_search) {
  size_t matches = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Maker maker(seed);
    const std::vector<Rule> rules = maker.rules(120, kAlgorithms.size());
    const uint64_t nodes = 1 + maker.below(4);
    const uint64_t ranks = 4 + maker.below(4);
    const Matcher matcher(rules, nodes, ranks);
    for (int i = 0; i < 500; ++i) {
      const Call call{maker.below(5), maker.size(), 1U + maker.below(4), maker.below(2) == 1};
      const Cells half = maker.below(1 << 21);
      const Cells usable = half & maker.below(1 << 21);
      const Rule* wanted = first_fit(rules, nodes, ranks, call, usable);
      if (matcher.match(call, usable) != wanted) ck_abort_msg("seed %d, call %d", seed, i);
      matches += wanted != nullptr ? 1 : 0;
    }
  }
  ck_assert(matches > 20'000 && matches < 90'000);
}

TEST(written_rules_are_read_back_the_same) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    for (const Rule& rule : Maker(seed).rules(20, kAlgorithms.size())) {
      const ParsedRules parsed = parse_rules(text_of(rule));
      if (parsed.rules.size() != 1 || parsed.rules[0].scope != rule.scope || parsed.rules[0].bytes != rule.bytes ||
          parsed.rules[0].choice != rule.choice)
        ck_abort_msg("seed %d: %s", seed, text_of(rule).c_str());
    }
  }
}

TEST(rule_called_shadowed_never_wins_while_all_is_usable) {
  size_t shadowed = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Maker maker(seed);
    const std::vector<Rule> rules = maker.rules(80, 2);
    std::set<size_t> lines;
    for (const Finding& finding : lint(rules))
      if (finding.text.find("shadowed") != std::string::npos || finding.text.find("can never") != std::string::npos)
        lines.insert(finding.line);
    shadowed += lines.size();
    for (int i = 0; i < 500; ++i) {
      const Call call{maker.below(5), maker.size(), 1U + maker.below(4), maker.below(2) == 1};
      const uint64_t nodes = 1 + maker.below(4);
      const Rule* winner = first_fit(rules, nodes, 4 + maker.below(4), call, offered(call.collective));
      if (winner != nullptr && lines.contains(winner->line)) ck_abort_msg("seed %d, line %zu", seed, winner->line);
    }
  }
  ck_assert_uint_gt(shadowed, 1000);
}

}  // namespace
}  // namespace braid::test
