#pragma once

#include "cli/options.h"
#include "cli/survey/command.h"
#include "cli/team/options.h"

namespace braid::cli {

inline CLI::App* add_survey(CLI::App& app, SurveyOptions& options) {
  CLI::App* command = app.add_subcommand("survey", "Test every NIC of every host of a job, and name the slow or dead");
  survey::Plan& plan = options.plan;
  const auto add_number = [&](const char* name, const char* unit, auto& value, double low, double high,
                              const char* help) {
    return command->add_option(name, value, help)->check(between(low, high))->type_name(unit);
  };
  command->add_flag("--all-pairs", plan.all_pairs, "Test every pair of hosts (default: log2(hosts) partners for each)");
  add_number("--time", "SECONDS", plan.seconds, 0.01, 3600, "How long each transfer lasts")->capture_default_str();
  add_number("--timeout", "SECONDS", plan.timeout_seconds, 0.1, 3600, "How much longer it may take before it is ended")
      ->capture_default_str();
  add_number("--size", "SIZE", plan.message_bytes, 1 << 10, 64 << 20, "The size of its messages, from 1K to 64M")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->default_str("1M");
  add_number("--tolerance", "PERCENT", plan.tolerance_percent, 1, 99, "How far below the reference counts as slow")
      ->capture_default_str();
  add_number("--expect", "GB/S", plan.expected, 1e-6, 1e6, "The reference for every NIC (default: what others reach)");
  add_memory_option(*command, plan.memory);
  add_roster_options(*command, options.roster);
  command->add_option("-o,--output", options.json_file, "Write the report here, in JSON")->type_name("FILE");
  command->add_option("--html", options.html_file, "Write a page with heat maps here")->type_name("FILE");
  command->add_flag("--verbose", options.verbose, "Show the plugin's warnings and INFO lines");
  command->add_flag("--json", options.json, "Report in JSON");
  return command;
}

}  // namespace braid::cli
