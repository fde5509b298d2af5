// Runs the seeded scenarios.
#include <exception>
#include <string_view>

#include "unit/sim/scenario.h"
#include "unit/sim/seeds.h"

namespace braid::sim {
namespace {

/// Each batch has the time limit of one test.
constexpr int kBatches = 20;
constexpr uint64_t kBatchSeeds = 500;

TEST_EACH(invariants_hold_under_every_seed, kBatches) {
  Outcome total;
  const uint64_t runs = run_seeds(_i, kBatches, kBatchSeeds, [&](uint64_t seed) {
    const Outcome outcome = run_scenario(seed);
    total.finished += outcome.finished;
    total.failed += outcome.failed;
    total.cuts += outcome.cuts;
    total.swallowed_arrivals += outcome.swallowed_arrivals;
  });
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
