#include "cli/stats/stats.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cli/driver/outcome.h"
#include "cli/output.h"
#include "cli/say.h"
#include "cli/stats/report.h"

namespace braid::cli {
namespace {

constexpr std::string_view kClearScreen = "\033[H\033[2J";

std::string render(const StatsReport& report, const StatsOptions& options) {
  if (options.prometheus) return stats_metrics(report, options.brief);
  if (options.json) return stats_json(report, options.watch, options.brief);
  std::string text = stats_text(report, options.all);
  if (!options.watch || !options.output.empty()) return text;
  return ::isatty(STDOUT_FILENO) != 0 ? std::string(kClearScreen) + text : text + "\n";
}

/// Adds a problem for each process that was asked for and shows nothing.
stats::Boards look(const StatsOptions& options) {
  stats::Boards boards = stats::read_boards(options.pids);
  for (const int pid : options.pids)
    if (std::ranges::count(boards.stations, pid, &stats::StationView::pid) == 0)
      boards.problems.push_back(formatted(
          "process {} shows no counters; it must be yours, have a connection of braid's, and not set BRAID_STATS=0",
          pid));
  return boards;
}

}  // namespace

int run_stats(const StatsOptions& options) {
  const auto pause = [&] { std::this_thread::sleep_for(std::chrono::duration<double>(options.interval_seconds)); };
  stats::Boards boards = look(options);
  // Prometheus works rates out for itself.
  bool needs_second_look = !options.prometheus && !boards.stations.empty();
  for (;; needs_second_look = true) {
    stats::Boards before;
    if (needs_second_look) {
      pause();
      before = std::exchange(boards, look(options));
    }
    write_output(options.output, render(make_stats_report(boards, before, read_clock()), options));
    for (const std::string& problem : boards.problems) say(stderr, "braid: {}", problem);
    if (!options.watch) return boards.problems.empty() ? kExitFine : kExitFault;
  }
}

}  // namespace braid::cli
