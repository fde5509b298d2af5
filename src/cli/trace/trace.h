// `braid trace`.
#pragma once

#include <string>
#include <vector>

namespace braid::cli {

struct TraceOptions {
  std::vector<std::string> paths;
  std::string output;
  double last_seconds = 0;  ///< 0 for all.
};

int run_trace(const TraceOptions& options);

}  // namespace braid::cli
