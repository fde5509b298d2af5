#pragma once

#include <string>
#include <vector>

#include "stats/trace.h"

namespace braid::cli {

struct StationTrace {
  stats::TraceHeader header;
  std::vector<stats::TraceEvent> events;  ///< In the order in which they happened.
};

/// In the JSON trace event format: a process for each rank, with a track for each peer and direction, and for each
/// rail.
std::string timeline_of(const std::vector<StationTrace>& traces);

}  // namespace braid::cli
