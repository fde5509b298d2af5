#pragma once

#include "cli/options.h"
#include "cli/trace/trace.h"

namespace braid::cli {

inline CLI::App* add_trace(CLI::App& app, TraceOptions& options) {
  CLI::App* command = app.add_subcommand("trace", "Merge the ranks' traces into one timeline for Perfetto");
  command->add_option("PATH", options.paths, "The folder that BRAID_TRACE named, or files from it")->required();
  command->add_option("-o,--output", options.output, "Write the timeline here (default: stdout)")->type_name("FILE");
  command->add_option("--last", options.last_seconds, "Keep only this much time before the last event")
      ->check(between(1e-6, 1e9))
      ->type_name("SECONDS");
  return command;
}

}  // namespace braid::cli
