// SIM_SEED=N runs that seed alone; SIM_SEEDS=N sets how many are run. A long run needs CK_TIMEOUT_MULTIPLIER too.
#pragma once

#include <exception>
#include <string>

#include "base/environment.h"
#include "suite.h"

namespace braid::sim {

/// Runs one batch of the seeds, and returns how many that was. Under a sanitizer all batches share one batch's number.
uint64_t run_seeds(uint64_t batch, uint64_t batches, uint64_t seeds_each, auto scenario) {
  const auto number = [](const char* name, uint64_t otherwise) {
    return variable(name).empty() ? otherwise : std::stoull(std::string(variable(name)));
  };
  const uint64_t all = number("SIM_SEEDS", variable("TEST_SANITIZER").empty() ? batches * seeds_each : seeds_each);
  const uint64_t first = number("SIM_SEED", 0);
  const uint64_t end = variable("SIM_SEED").empty() ? all : first + 1;
  uint64_t runs = 0;
  for (uint64_t seed = first + batch; seed < end; seed += batches, ++runs) {
    const std::string name = "SIM_SEED=" + std::to_string(seed);
    // Check names the last mark when a test crashes or times out.
    _mark_point(name.c_str(), 0);
    try {
      scenario(seed);
    } catch (const std::exception& error) {
      ck_abort_msg("%s: %s", name.c_str(), error.what());
    }
  }
  return runs;
}

}  // namespace braid::sim
