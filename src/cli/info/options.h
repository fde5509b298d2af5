#pragma once

#include "cli/info/info.h"
#include "cli/options.h"

namespace braid::cli {

inline CLI::App* add_info(CLI::App& app, bool& json) {
  CLI::App* command = app.add_subcommand("info", "Show devices, back ends, and every setting with its origin");
  command->add_flag("--json", json, "Report in JSON");
  return command;
}

}  // namespace braid::cli
