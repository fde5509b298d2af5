// Sorts a job's output by the process that wrote it, which only the prefixes tell.
#pragma once

#include <functional>

#include "cli/tune/landmark.h"

namespace braid::cli {

struct Line {
  size_t writer = 0;  ///< Numbered from 0 as they appear.
  LineKind kind = LineKind::other;
  std::vector<std::string_view> words;  ///< Without the prefix, and without the `#` of a landmark.
};

/// Calls `take` with the lines of each process that has printed a landmark. The words last only for the call.
void for_each_line(std::string_view text, const std::function<void(Line)>& take);

}  // namespace braid::cli
