// Finds and reads trace files. A problem is thrown, with the file's name.
#pragma once

#include <filesystem>
#include <set>

#include "stats/trace_reader.h"

namespace braid::cli {

struct TraceFile {
  stats::TraceHeader header;
  stats::TraceBody body;
};

/// The files that are named, and the traces in the folders that are.
std::set<std::filesystem::path> find_traces(const std::vector<std::string>& paths);
TraceFile read_trace(const std::filesystem::path& path);
void warn_of_losses(const std::filesystem::path& path, const TraceFile& file);

}  // namespace braid::cli
