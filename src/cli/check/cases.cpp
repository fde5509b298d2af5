#include "cli/check/cases.h"

#include <vector>

namespace braid::cli {

std::span<const Case> all_cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> joined;
    for (const auto list : {describing_cases, connecting_cases, messaging_cases, requesting_cases, closing_cases,
                            gpu_memory_cases, one_sided_cases}) {
      joined.insert(joined.end(), list().begin(), list().end());
    }
    return joined;
  }();
  return all;
}

}  // namespace braid::cli
