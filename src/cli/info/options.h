#pragma once

#include "cli/info/info.h"
#include "cli/options.h"

namespace braid::cli {

inline CLI::App* add_info(CLI::App& app, InfoOptions& options) {
  CLI::App* command = app.add_subcommand("info", "Show devices, back ends, and the settings that matter here");
  command->add_flag("--all", options.all, "Show every setting");
  command->add_flag("--json", options.json, "Report in JSON, with every setting");
  return command;
}

}  // namespace braid::cli
