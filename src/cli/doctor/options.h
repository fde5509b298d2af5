#pragma once

#include <string>
#include <vector>

#include "cli/doctor/finding.h"
#include "cli/doctor/run.h"
#include "cli/options.h"

namespace braid::cli {

inline CLI::App* add_doctor(CLI::App& app, DoctorOptions& options) {
  CLI::App* command = app.add_subcommand("doctor", "Check this node and this environment, and give each fault its fix");
  command->add_option("--library", options.library, "nccl or rccl (default: rccl if the GPUs are AMD's)")
      ->transform(CLI::IsMember({"nccl", "rccl"}, CLI::ignore_case).description(""))
      ->type_name("NAME");
  const std::vector<std::string> checks(doctor::kCheckNames.begin(), doctor::kCheckNames.end());
  const auto lists = {command->add_option("--only", options.only, "Run only these checks"),
                      command->add_option("--exclude", options.excluded, "Leave out these checks")};
  for (CLI::Option* list : lists)
    list->delimiter(',')->transform(CLI::IsMember(checks, CLI::ignore_case).description(""))->type_name("LIST");
  command->add_option("--timeout", options.timeout_seconds, "The longest wait for a plugin or a driver")
      ->check(between(0.1, 86400))
      ->type_name("SECONDS")
      ->capture_default_str();
  command->add_flag("--verbose", options.verbose, "Show the plugin's own lines on stderr");
  command->add_flag("--json", options.json, "Report in JSON");
  std::string footer = "Checks:";
  for (const std::string& check : checks) footer += " " + check;
  command->footer(footer + "\nExit status: 0 no fault, 1 a fault, 2 bad usage.");
  return command;
}

}  // namespace braid::cli
