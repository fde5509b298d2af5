// Finds the plugin that a subcommand is to work on.
#pragma once

#include <string>
#include <vector>

#include "cli/driver/children.h"
#include "cli/driver/memory_choice.h"

namespace braid::cli {

/// The options that every subcommand which drives a plugin has.
struct DriveOptions {
  int abi = 0;  ///< 0 if none was chosen.
  int device = 0;
  MemoryChoice memory;
  double timeout_seconds = 20;
  bool verbose = false;
  bool json = false;

  Seconds timeout() const { return Seconds(timeout_seconds); }
};

struct Target {
  std::string path;
  std::string name;           ///< From its table.
  std::vector<int> versions;  ///< Those it exports, oldest first, or just the chosen one.
};

/// The folder of libraries in the installation that this program belongs to.
std::string own_libraries();
/// braid's own net plugin, which is there.
std::string default_plugin();

/// Loads `file`, or the default plugin if that is empty, in a child. Ends the process if it is unusable.
Target find_target(const std::string& file, const DriveOptions& options);

}  // namespace braid::cli
