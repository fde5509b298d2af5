// braid bench: latency, message rate and bandwidth of net plugins.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/target.h"

namespace braid::cli {

/// What both sides must agree on.
struct Plan {
  static constexpr size_t kMaxSizes = 256;
  static constexpr int kMaxRounds = 1000;
  static constexpr double kMinSeconds = 0.001;
  static constexpr double kMaxSeconds = 3600;

  std::vector<uint64_t> sizes{8, 512, 4 << 10, 32 << 10, 128 << 10, 1 << 20, 4 << 20};
  int rounds = 3;
  double seconds = 0.2;  ///< For each size, of each of the two measurements.
  int depth = 8;
};

struct BenchOptions : DriveOptions {
  std::vector<std::string> plugins;
  Plan plan;
  std::string listen;
  std::string connect;
};

/// Returns the exit status.
int run_bench(BenchOptions options);

}  // namespace braid::cli
