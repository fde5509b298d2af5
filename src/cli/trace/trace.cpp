#include "cli/trace/trace.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "cli/driver/outcome.h"
#include "cli/output.h"
#include "cli/say.h"
#include "cli/trace/timeline.h"
#include "stats/trace_reader.h"

namespace braid::cli {
namespace {

namespace fs = std::filesystem;

/// The timeline takes some 300 bytes for each, and a browser's Perfetto has 2 GB.
constexpr size_t kMostEvents = 4'000'000;

struct TraceFile {
  stats::TraceHeader header;
  stats::TraceBody body;
};

std::set<fs::path> find_files(const std::vector<std::string>& paths) {
  std::set<fs::path> files;
  for (const std::string& given : paths) {
    std::error_code error;
    const fs::path path = fs::canonical(given, error);
    bool found = !error && fs::is_regular_file(path, error);
    if (found) files.insert(path);
    if (!error && fs::is_directory(path, error)) {
      for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
        if (entry.path().extension() != stats::kTraceSuffix || !entry.is_regular_file()) continue;
        // A full disk leaves these, and one must not cost the other ranks' traces.
        if (entry.file_size() < sizeof(stats::TraceHeader)) {
          say(stderr, "braid: warning: {} is cut off before its first event, and is left out", entry.path().string());
          continue;
        }
        files.insert(entry.path());
        found = true;
      }
    }
    if (error) throw Error(Fault::usage, "cannot read {}: {}", given, error.message());
    if (!found) throw Error(Fault::usage, "{} holds no trace; run the job with BRAID_TRACE={}", given, given);
  }
  return files;
}

TraceFile read_file(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw Error(Fault::usage, "cannot read {}: {}", path.string(), describe_errno(errno));
  try {
    TraceFile file{stats::read_trace_header(stream)};
    file.body = stats::read_trace_body(stream, file.header);
    return file;
  } catch (const Error& error) {
    throw Error(Fault::usage, "{}: {}", path.string(), error.what());
  }
}

/// The time since 1970 before which events are left out.
int64_t find_start(const std::set<fs::path>& paths, double last_seconds) {
  if (last_seconds == 0) return INT64_MIN;
  int64_t end = 0;
  for (const fs::path& path : paths)
    if (const TraceFile file = read_file(path); !file.body.events.empty())
      end = std::max(end, file.header.epoch_ns + file.body.events.back().at_ns);
  return end - std::chrono::duration_cast<Duration>(std::chrono::duration<double>(last_seconds)).count();
}

void warn_of_losses(const fs::path& path, const TraceFile& file) {
  if (file.header.dropped > 0)
    say(stderr, "braid: warning: {} lacks {} that could not be written; check the file system's speed and free space",
        path.string(), counted(file.header.dropped, "event"));
  if (file.body.damaged > 0)
    say(stderr, "braid: warning: {} has {} damaged or cut off", path.string(), counted(file.body.damaged, "event"));
}

}  // namespace

int run_trace(const TraceOptions& options) {
  const std::set<fs::path> paths = find_files(options.paths);
  const int64_t start = find_start(paths, options.last_seconds);
  std::vector<StationTrace> traces;
  size_t events = 0;
  uint64_t overwritten = 0;
  for (const fs::path& path : paths) {
    const TraceFile file = read_file(path);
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
