// `braid stats`.
#pragma once

#include <string>
#include <vector>

namespace braid::cli {

struct StatsOptions {
  std::vector<int> pids;
  bool all = false;
  bool brief = false;
  bool watch = false;
  double interval_seconds = 1;
  bool json = false;
  bool prometheus = false;
  std::string output;
};

int run_stats(const StatsOptions& options);

}  // namespace braid::cli
