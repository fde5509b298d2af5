// braid doctor: whether a job would work on this node, and what to do if not.
#pragma once

#include <string>
#include <vector>

#include "cli/target.h"
#include "host/nccl_conf.h"

namespace braid::cli {

struct DoctorOptions : DriveOptions {
  std::string library;  ///< `nccl` or `rccl`. Empty to go by the GPUs.
  std::vector<std::string> only;
  std::vector<std::string> excluded;
};

/// `applied` is what this process has taken from NCCL's files.
int run_doctor(const host::NcclConf& applied, const DoctorOptions& options);

}  // namespace braid::cli
