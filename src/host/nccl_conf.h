// NCCL puts the lines of its nccl.conf files into the environment before it loads a plugin. This does the same for the
// braid command, quirks included, and says where a line does not do what its writer meant.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"

namespace braid::host {

struct NcclConf {
  /// What a plugin would see: the given environment, and what the files add to it.
  Environment environment;
  /// `file:line` of each variable that came from a file.
  Environment origins;
  std::vector<std::string> files;  ///< Those that were read.
  std::vector<std::string> warnings;
  /// Files that were refused, so that what NCCL would make of them is unknown.
  std::vector<std::string> errors;

  /// A message about a variable, with its `file:line` in front if it has one.
  std::string located(std::string_view variable, const std::string& message) const;
  /// Adds the files' variables to this process's environment.
  void apply() const;
  /// Takes them out again.
  void withdraw() const;
};

/// Reads NCCL_CONF_FILE, or else `home_file` in HOME, and then `system_file`. The first value of a variable stands.
NcclConf read_nccl_conf(Environment environment, const std::string& system_file = "/etc/nccl.conf",
                        const std::string& home_file = ".nccl.conf");

}  // namespace braid::host
