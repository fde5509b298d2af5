#pragma once

#include <istream>
#include <vector>

#include "stats/trace.h"

namespace braid::stats {

/// Throws the reason if it is no trace, or one of a later format.
TraceHeader read_trace_header(std::istream& file);

struct TraceBody {
  std::vector<TraceEvent> events;  ///< In the order in which they happened.
  uint64_t overwritten = 0;
  uint64_t damaged = 0;  ///< Or cut off.
};

/// What follows the header. A job that was killed may have written more than its header says.
TraceBody read_trace_body(std::istream& file, const TraceHeader& header);

}  // namespace braid::stats
