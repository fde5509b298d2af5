// Runs one subcommand of this program, and keeps what it said.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "cli/json_text.h"

namespace braid::cli::qualify {

/// Returns `command`, `status`, `seconds`, `report` (its JSON, or null) and `stderr` (the last lines, if it failed).
/// `settings` override the environment. Subcommands end their own hangs, but for a wait for the other host: so it is
/// killed once `is_in_vain` returns true.
Json run_step(std::vector<std::string> words, const Environment& settings = {},
              const std::function<bool()>& is_in_vain = {});

/// Why a step has no report.
std::string failure_of(const Json& step);

}  // namespace braid::cli::qualify
