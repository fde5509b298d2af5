#pragma once

#include "cli/options.h"
#include "cli/why/why.h"

namespace braid::cli {

inline CLI::App* add_why(CLI::App& app, WhyOptions& options) {
  CLI::App* command = app.add_subcommand("why", "Name the rank, NIC, link or host that holds a job up");
  command->add_option("PATH", options.paths,
                      "Every host's `braid stats --json`, in files or folders, or a trace folder (default: stdin)");
  command->add_option("--job", options.job, "Only the job with this id")->type_name("ID");
  command->add_option("--patience", options.patience_seconds, "How long a rank may be waited for before it is late")
      ->check(between(2, 1e6))
      ->type_name("SECONDS")
      ->capture_default_str();
  command->add_flag("--json", options.json, "Report in JSON");
  return command;
}

}  // namespace braid::cli
