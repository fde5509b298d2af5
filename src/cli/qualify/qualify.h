// braid qualify: on two hosts, all that a site should know before it trusts braid, in one report.
#pragma once

#include <string>
#include <vector>

#include "cli/team/roster.h"
#include "host/nccl_conf.h"

namespace braid::cli {

struct QualifyOptions {
  RosterOptions roster;
  std::string against;  ///< Empty to look for the site's plugin, or `none`.
  std::string output = "braid-qualify.json";
  // These go to the subcommands as they were typed. Empty leaves their own default.
  std::string memory;
  std::string abi;
  std::string cases;
  std::string excluded;
  std::string sizes = "8,4K,128K,1M,4M";
  std::string rounds;
  std::string seconds;
  std::string timeout;
  bool json = false;
};

/// Returns the exit status. Only rank 0 has the verdict. `applied` is what this process has taken from NCCL's files.
int run_qualify(const host::NcclConf& applied, const QualifyOptions& options);

}  // namespace braid::cli
