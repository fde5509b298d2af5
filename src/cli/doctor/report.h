// The doctor's findings as text and as JSON.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/finding.h"

namespace braid::cli::doctor {

struct Report {
  std::string host;
  std::string library;
  std::vector<std::string> conf_files;
  std::vector<Finding> findings;

  size_t count(Verdict verdict) const;
};

std::string text_of(const Report& report);
std::string json_of(const Report& report);

}  // namespace braid::cli::doctor
