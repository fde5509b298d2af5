#include "cli/trace/trace.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "cli/driver/outcome.h"
#include "cli/output.h"
#include "cli/say.h"
#include "cli/trace/files.h"
#include "cli/trace/timeline.h"

namespace braid::cli {
namespace {

namespace fs = std::filesystem;

/// The timeline takes some 300 bytes for each, and a browser's Perfetto has 2 GB.
constexpr size_t kMostEvents = 4'000'000;

TraceFile read_for_timeline(const fs::path& path) {
  TraceFile file = read_trace(path);
  std::erase_if(file.body.events, [](const stats::TraceEvent& event) { return !is_on_timeline(event); });
  return file;
}

/// The time since 1970 before which events are left out.
int64_t find_start(const std::set<fs::path>& paths, double last_seconds) {
  if (last_seconds == 0) return INT64_MIN;
  int64_t end = 0;
  for (const fs::path& path : paths)
    if (const TraceFile file = read_for_timeline(path); !file.body.events.empty())
      end = std::max(end, file.header.epoch_ns + file.body.events.back().at_ns);
  return end - std::chrono::duration_cast<Duration>(std::chrono::duration<double>(last_seconds)).count();
}

}  // namespace

int run_trace(const TraceOptions& options) {
  const std::set<fs::path> paths = find_traces(options.paths);
  const int64_t start = find_start(paths, options.last_seconds);
  std::vector<StationTrace> traces;
  size_t events = 0;
  uint64_t overwritten = 0;
  for (const fs::path& path : paths) {
    const TraceFile file = read_for_timeline(path);
    warn_of_losses(path, file);
    overwritten += file.body.overwritten;
    const auto first = std::ranges::partition_point(
        file.body.events, [&](const stats::TraceEvent& event) { return file.header.epoch_ns + event.at_ns < start; });
    events += traces.emplace_back(StationTrace{file.header, {first, file.body.events.end()}}).events.size();
    if (events > kMostEvents)
      throw Error(Fault::usage, "there are more than {} events, which Perfetto cannot open; use --last, or fewer files",
                  kMostEvents);
  }
  write_output(options.output, timeline_of(traces));
  say(stderr, "{} from {}{}. Open the timeline at ui.perfetto.dev.", counted(events, "event"),
      counted(traces.size(), "file"),
      overwritten > 0 ? formatted("; {} older ones did not fit BRAID_TRACE_SIZE", overwritten) : "");
  return kExitFine;
}

}  // namespace braid::cli
