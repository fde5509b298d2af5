// braid check: a conformance suite for any net plugin.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/check/cases.h"
#include "cli/target.h"

namespace braid::cli {

struct CheckOptions : DriveOptions {
  std::string plugin;
  std::vector<std::string> cases;  ///< Empty for all.
  std::vector<std::string> excluded;
  bool list = false;
};

struct CaseResult {
  const Case* what;
  int abi;
  Outcome outcome;
  Seconds took;
};

struct CheckResults {
  size_t count(Status status) const;

  Target target;
  std::vector<CaseResult> cases;
};

std::string to_json(const CheckResults& results);
std::string to_json(std::span<const Case> cases);

/// Throws BadInput if a name is unknown, or no case is left.
std::vector<Case> chosen_cases(const CheckOptions& options);

/// Returns the exit status.
int run_check(const CheckOptions& options);

}  // namespace braid::cli
