#pragma once

#include "cli/bench/bench.h"
#include "cli/qualify/qualify.h"
#include "cli/team/options.h"

namespace braid::cli {

inline CLI::App* add_qualify(CLI::App& app, QualifyOptions& options) {
  CLI::App* command =
      app.add_subcommand("qualify", "On two hosts, run doctor, check and bench, and write one report with no secrets");
  const auto add = [&](const char* name, const char* unit, std::string& value, const char* help) {
    return command->add_option(name, value, help)->type_name(unit)->capture_default_str();
  };
  add("--against", "FILE", options.against, "The site's present plugin, or none (default: the one that NCCL finds)");
  add("-o,--output", "FILE", options.output, "Write the report here, in JSON");
  add_roster_options(*command, options.roster);
  add("--memory", "KIND", options.memory, kMemoryHelp)->transform(is_memory_kind());
  add("--abi", "N", options.abi, "For check: one ABI version (default: each)")->check(between(kOldestAbi, kNewestAbi));
  add("--case", "LIST", options.cases, "For check: run only these cases");
  add("--exclude", "LIST", options.excluded, "For check: leave out these cases");
  add("--sizes", "LIST", options.sizes, "For bench: the message sizes");
  add("--rounds", "N", options.rounds, "For bench: runs of each plugin")->check(between(1, Plan::kMaxRounds));
  add("--time", "SECONDS", options.seconds, "For bench: least time for each measurement")
      ->check(between(Plan::kMinSeconds, Plan::kMaxSeconds));
  add("--timeout", "SECONDS", options.timeout, "Time without progress that counts as a hang")
      ->check(between(0.1, 86400));
  command->add_flag("--json", options.json, "Print the report in place of its summary");
  return command;
}

}  // namespace braid::cli
