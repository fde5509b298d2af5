// The cases of braid check.
#pragma once

#include <span>

#include "cli/check/subject.h"

namespace braid::cli {

struct Case {
  const char* name;
  const char* rule;
  /// Passes by returning.
  void (*run)(Subject&);
  /// Runs in a second process, if the case needs one.
  void (*run_peer)(Subject&) = nullptr;
  int since = kOldestAbi;
  bool newest_only = false;
};

std::span<const Case> all_cases();

// Each list is in the file of its name.
std::span<const Case> describing_cases();
std::span<const Case> connecting_cases();
std::span<const Case> messaging_cases();
std::span<const Case> requesting_cases();
std::span<const Case> closing_cases();
std::span<const Case> gpu_memory_cases();
std::span<const Case> one_sided_cases();

}  // namespace braid::cli
