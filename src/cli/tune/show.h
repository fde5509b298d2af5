// Runs side by side.
#pragma once

#include "cli/tune/run.h"

namespace braid::cli {

struct ComparedRun {
  Run run;
  std::map<uint64_t, Timing> curve;
  /// Its time over the best among runs of its kind: for all sizes that they share or, if worse, the largest three.
  /// Nothing if there is no other.
  std::optional<double> slowdown;

  bool much_slower() const { return slowdown >= 2; }
};

std::vector<ComparedRun> compare(std::vector<Run> runs);

/// A whole SVG document, of time and of bus bandwidth against size.
std::string plot(const std::vector<ComparedRun>& runs);

std::string to_json(const std::vector<ComparedRun>& runs);

}  // namespace braid::cli
