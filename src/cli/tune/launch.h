// Runs the user's launch command.
#pragma once

#include <string>
#include <vector>

#include "base/environment.h"

namespace braid::cli {

struct Launched {
  std::string output;   ///< Its stdout and stderr.
  std::string failure;  ///< Completes "the command ...". Empty if it succeeded.
};

/// With `settings` in the environment of every rank. `echo` shows the output on stderr as it comes. Past the timeout,
/// or on a signal to this process, it is ended with all that it has started; a signal then throws.
Launched launch(std::vector<std::string> command, const Environment& settings, double timeout_seconds, bool echo);

}  // namespace braid::cli
