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

/// Each batch has the time limit of one test.
constexpr int kBatches = 20;
constexpr uint64_t kBatchSeeds = 500;

uint64_t seed_count() {
  if (const std::string count = setting("SIM_SEEDS"); !count.empty()) return std::stoull(count);
  return setting("TEST_SANITIZER").empty() ? kBatches * kBatchSeeds : kBatchSeeds;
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

TEST_EACH(invariants_hold_under_every_seed, kBatches) {
  if (const std::string seed = setting("SIM_SEED"); !seed.empty()) {
    if (_i == 0) run(std::stoull(seed));
    return;
  }
  Outcome total;
  uint64_t runs = 0;
  for (uint64_t seed = _i; seed < seed_count(); seed += kBatches, ++runs) {
    const Outcome outcome = run(seed);
    total.finished += outcome.finished;
    total.failed += outcome.failed;
    total.cuts += outcome.cuts;
    total.swallowed_arrivals += outcome.swallowed_arrivals;
  }
  ck_assert_msg(runs < kBatchSeeds || (total.failed > 0 && total.finished > total.failed && total.cuts > runs &&
                                       total.swallowed_arrivals > 0),
                "the scenarios no longer reach the cases that they are for");
}

TEST(without_the_fence_a_late_write_is_caught) {
  for (uint64_t seed = 0; seed < kBatchSeeds; ++seed) {
    try {
      run_scenario(seed, false);
    } catch (const std::exception& error) {
      if (std::string_view(error.what()).starts_with("a buffer was written")) return;
    }
  }
  ck_abort_msg("no seed needs the fence");
}

}  // namespace
}  // namespace braid::sim
