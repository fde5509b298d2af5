#pragma once

#include "cli/check/check.h"
#include "cli/options.h"

namespace braid::cli {

inline CLI::App* add_check(CLI::App& app, CheckOptions& options) {
  CLI::App* command = app.add_subcommand("check", "Test a net plugin against NCCL's contract");
  command->add_option("--plugin", options.plugin, "A net plugin (default: braid's)")->type_name("FILE");
  command->add_option("--case", options.cases, "Run only these cases")->delimiter(',')->type_name("LIST");
  command->add_option("--exclude", options.excluded, "Leave out these cases")->delimiter(',')->type_name("LIST");
  command->add_flag("--list", options.list, "List the cases and run none");
  add_drive_options(*command, options, "The ABI version to test (default: each that the plugin exports)");
  return command;
}

}  // namespace braid::cli
