#pragma once

#include "cli/options.h"
#include "host/nccl_conf.h"

namespace braid::cli {

struct DoctorOptions {};
inline CLI::App* add_doctor(CLI::App& app, DoctorOptions& /*options*/) { return app.add_subcommand("doctor", ""); }
inline int run_doctor(const host::NcclConf& /*conf*/, const DoctorOptions& /*options*/) { return 2; }

}  // namespace braid::cli
