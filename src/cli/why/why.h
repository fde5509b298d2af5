// `braid why`.
#pragma once

#include <string>
#include <vector>

namespace braid::cli {

struct WhyOptions {
  std::vector<std::string> paths;
  std::string job;
  double patience_seconds = 5;
  bool json = false;
};

int run_why(const WhyOptions& options);

}  // namespace braid::cli
