#pragma once

#include <string>
#include <vector>

#include "stats/trace.h"

namespace braid::cli {

struct StationTrace {
  stats::TraceHeader header;
  std::vector<stats::TraceEvent> events;  ///< In the order in which they happened.
};

/// The other events are for `braid why`.
inline bool is_on_timeline(const stats::TraceEvent& event) { return event.kind <= stats::TraceEvent::Kind::rail_back; }

/// In the JSON trace event format: a process for each rank, with a track for each peer and direction, and for each
/// rail.
std::string timeline_of(const std::vector<StationTrace>& traces);

}  // namespace braid::cli
