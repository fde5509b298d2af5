#include "cli/trace/files.h"

#include <fstream>

#include "base/error.h"
#include "cli/say.h"

namespace braid::cli {

namespace fs = std::filesystem;

std::set<fs::path> find_traces(const std::vector<std::string>& paths) {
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

TraceFile read_trace(const fs::path& path) {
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

void warn_of_losses(const fs::path& path, const TraceFile& file) {
  if (file.header.dropped > 0)
    say(stderr, "braid: warning: {} lacks {} that could not be written; check the file system's speed and free space",
        path.string(), counted(file.header.dropped, "event"));
  if (file.body.damaged > 0)
    say(stderr, "braid: warning: {} has {} damaged or cut off", path.string(), counted(file.body.damaged, "event"));
}

}  // namespace braid::cli
