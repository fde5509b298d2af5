// The logger that plugins are given.
#pragma once

#include <cstddef>
#include <string>

namespace braid::cli {

enum class Shown { nothing, warnings, everything };

/// Reads levels as newer RCCL does if the file is named librccl-*, and otherwise as NCCL does.
/// `verbose`, or NCCL_DEBUG=INFO, shows everything on stderr; otherwise `usual` applies.
void set_up_plugin_log(const std::string& plugin_path, Shown usual, bool verbose);

/// A braid_nccl_logger.
void plugin_log(int level, unsigned long flags, const char* file, int line, const char* format, ...);

struct LogSummary {
  size_t lines = 0;
  std::string last_warning;
  std::string misnumbered;  ///< Describes a line whose level would mislead, if there was one.
};

LogSummary plugin_log_summary();

}  // namespace braid::cli
