// What `lint` and `explain` report.
#pragma once

#include <optional>

#include "tuner/rule_file.h"

namespace braid::cli {

struct LintReport {
  std::string file;
  size_t rules = 0;
  std::vector<tuner::Finding> errors;
  std::vector<tuner::Finding> warnings;
};

struct Explanation {
  std::optional<tuner::Rule> winner;
  std::vector<tuner::Finding> passed_over;
};

std::string to_json(const LintReport& report);
std::string to_json(const Explanation& explanation);

}  // namespace braid::cli
