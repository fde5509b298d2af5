#include "cli/driver/plugin_log.h"

#include <braid/nccl_net.h>
#include <strings.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "base/format.h"

namespace braid::cli {
namespace {

struct Log {
  std::mutex mutex;
  bool rccl = false;
  Shown shown = Shown::warnings;
  LogSummary summary;
};

/// Never destroyed, because a plugin may log from its own destructors.
Log& the_log() {
  static Log* const log = new Log;
  return *log;
}

bool nccl_debug_wants_info() {
  const char* level = std::getenv("NCCL_DEBUG");
  return level && (strcasecmp(level, "INFO") == 0 || strcasecmp(level, "TRACE") == 0);
}

int from_rccl(int level) {
  constexpr int kRcclError = 1;
  return level == kRcclError ? BRAID_NCCL_LOG_WARN : level - 1;
}

/// Warnings carry all flags and other lines name a subsystem, which shows when a level is off by one.
const char* misreading(int level, unsigned long flags) {
  if (level == BRAID_NCCL_LOG_ABORT) return "ABORT";
  if (level <= BRAID_NCCL_LOG_NONE || level > BRAID_NCCL_LOG_TRACE) return "no level at all";
  if (level == BRAID_NCCL_LOG_WARN && static_cast<int>(flags) != ~0) return "a warning, though its flags are an INFO's";
  return nullptr;
}

}  // namespace

void set_up_plugin_log(const std::string& plugin_path, Shown usual, bool verbose) {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.rccl = std::filesystem::path(plugin_path).filename().string().starts_with("librccl-");
  log.shown = verbose || nccl_debug_wants_info() ? Shown::everything : usual;
}

void plugin_log(int level, unsigned long flags, const char* /*file*/, int /*line*/, const char* format, ...) {
  char buffer[1024];
  va_list args;
  va_start(args, format);
  std::vsnprintf(buffer, sizeof buffer, format, args);
  va_end(args);
  std::string text = buffer;
  std::replace(text.begin(), text.end(), '\n', ' ');

  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  const int meaning = log.rccl ? from_rccl(level) : level;
  const bool warning = meaning == BRAID_NCCL_LOG_WARN;
  ++log.summary.lines;
  if (warning) log.summary.last_warning = text;
  if (const char* reading = misreading(meaning, flags)) {
    log.summary.misnumbered =
        formatted("{} reads level {} as {}: \"{}\"", log.rccl ? "RCCL" : "NCCL", level, reading, text);
  }
  if (meaning != BRAID_NCCL_LOG_TRACE && log.shown >= (warning ? Shown::warnings : Shown::everything)) {
    print_to(stderr, "plugin {}: {}\n", warning ? "warning" : "info", text);
  }
}

LogSummary plugin_log_summary() {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  return log.summary;
}

}  // namespace braid::cli
