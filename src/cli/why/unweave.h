// Takes apart what a launcher has printed: many hosts' JSON, line by line in any order, each line behind a prefix.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace braid::cli::why {

struct Leftovers {
  std::vector<std::string_view> lines;  ///< Those that are no JSON, such as the launcher's errors.
  std::vector<size_t> cut_off;          ///< A line of each report that lacks its start or its end.
};

/// Calls `take` with each whole report and the number of its first line. Throws if reports are mixed beyond repair.
Leftovers unweave(std::string_view text, const std::function<void(std::string_view report, size_t line)>& take);

}  // namespace braid::cli::why
