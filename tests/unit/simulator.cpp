// Runs the seeded scenarios. SIM_SEED=N runs that one alone; SIM_SEEDS=N sets how many are run.
// A long run needs CK_TIMEOUT_MULTIPLIER too.
#include <cstdlib>
#include <exception>
#include <string>

#include "suite.h"
#include "unit/sim/scenario.h"

namespace braid::sim {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

uint64_t seed_count() {
  if (const std::string count = setting("SIM_SEEDS"); !count.empty()) return std::stoull(count);
  return setting("TEST_SANITIZER").empty() ? 3000 : 300;
}

Outcome run(uint64_t seed) {
  const std::string name = "SIM_SEED=" + std::to_string(seed);
  // Check names the last mark when a test crashes or times out.
  _mark_point(name.c_str(), 0);
  try {
    return run_scenario(seed);
  } catch (const std::exception& error) {
    ck_abort_msg("%s: %s", name.c_str(), error.what());
  }
  return {};
}

TEST(invariants_hold_under_every_seed) {
  if (const std::string seed = setting("SIM_SEED"); !seed.empty()) {
    run(std::stoull(seed));
    return;
  }
  Outcome total;
  for (uint64_t seed = 0; seed < seed_count(); ++seed) {
    const Outcome outcome = run(seed);
    total.finished += outcome.finished;
    total.failed += outcome.failed;
    total.swallowed_arrivals += outcome.swallowed_arrivals;
  }
  ck_assert_msg(total.failed > 0 && total.finished > total.failed && total.swallowed_arrivals > 0,
                "the scenarios are too few, or no longer reach the cases that they are for");
}

}  // namespace
}  // namespace braid::sim
