#pragma once

#include "cli/options.h"
#include "cli/stats/stats.h"

namespace braid::cli {

inline CLI::App* add_stats(CLI::App& app, StatsOptions& options) {
  CLI::App* command = app.add_subcommand("stats", "Show what this host's jobs carry, and whom they wait for");
  command->add_option("--pid", options.pids, "Only these processes")
      ->delimiter(',')
      ->check(between(1, INT32_MAX))
      ->type_name("LIST");
  CLI::Option* all = command->add_flag("--all", options.all, "List every peer, rail and path, as JSON and metrics do");
  command->add_flag("--brief", options.brief, "Keep JSON and metrics to one size, however many peers there are")
      ->excludes(all);
  command->add_flag("--watch", options.watch, "Report again after each interval; in JSON, a line each time");
  command->add_option("--interval", options.interval_seconds, "The time over which rates are taken")
      ->check(between(0.5, 3600))
      ->type_name("SECONDS")
      ->capture_default_str();
  CLI::Option* json = command->add_flag("--json", options.json, "Report in JSON");
  command->add_flag("--prometheus", options.prometheus, "Report in Prometheus' text format")->excludes(json);
  command->add_option("-o,--output", options.output, "Replace this file with each report (default: stdout)")
      ->type_name("FILE");
  return command;
}

}  // namespace braid::cli
