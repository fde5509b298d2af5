// A libFuzzer target for the file of rules, and for the matcher and the linter on what it gives.
#include <cstdlib>

#include "tuner/lint.h"
#include "tuner/matcher.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace braid::tuner;
  const ParsedRules parsed = parse_rules({reinterpret_cast<const char*>(data), size});
  lint(parsed.rules);
  const Matcher matcher(parsed.rules, 2, 16);
  for (const Rule& rule : parsed.rules) {
    const ParsedRules again = parse_rules(text_of(rule));
    if (again.rules.size() != 1 || text_of(again.rules[0]) != text_of(rule)) std::abort();
    if (!rule.scope.fits(2, 16)) continue;
    const Call call{std::max(rule.scope.collective, 0), rule.bytes.high, rule.scope.pipe_ops.low,
                    rule.scope.registered.low == 1};
    const Rule* winner = matcher.match(call, rule.choice.cells());
    if (winner == nullptr || winner > &rule) std::abort();
  }
  return 0;
}
