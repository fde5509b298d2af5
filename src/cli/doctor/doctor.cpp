#include <algorithm>
#include <cstdio>

#include "cli/doctor/checks.h"
#include "cli/doctor/report.h"
#include "cli/doctor/run.h"
#include "host/machine.h"

namespace braid::cli {
namespace {

using namespace doctor;

bool has_only_amd_gpus() try {
  const std::vector<PciGpu> gpus = pci_gpus();
  return !gpus.empty() && std::ranges::all_of(gpus, &PciGpu::amd);
} catch (const Unreadable&) {
  return false;
}

/// RCCL has files of its own, and does not read NCCL's.
host::NcclConf switch_to_rccl(const host::NcclConf& applied) {
  applied.withdraw();
  host::NcclConf conf = host::read_nccl_conf(read_environment(), "/etc/rccl.conf", ".rccl.conf");
  conf.apply();
  for (const std::string& file : applied.files)
    if (conf.files.empty() && !applied.origins.empty())
      conf.warnings.push_back(
          formatted("RCCL does not read {}; put what it should see in ~/.rccl.conf or /etc/rccl.conf", file));
  return conf;
}

}  // namespace

int run_doctor(const host::NcclConf& applied, const DoctorOptions& options) {
  const bool rccl = options.library.empty() ? has_only_amd_gpus() : options.library == "rccl";
  Exam exam(options, rccl, rccl ? switch_to_rccl(applied) : applied);
  bool any = false;
  for (size_t check = 0; check < kCheckNames.size(); ++check) any |= exam.wants(static_cast<Check>(check));
  if (!any) throw BadInput("--exclude leaves no check to run; see `braid doctor --help`");

  check_settings(exam);
  if (exam.wants(Check::plugin) || exam.wants(Check::tuner) || exam.wants(Check::loopback)) {
    const std::optional<Started> net = check_plugin(exam);
    check_tuner(exam, net);
    check_loopback(exam, net);
  }
  check_backend(exam);
  check_ports(exam);
  check_limits(exam);
  check_pci(exam);

  const Report report{host::host_name(), exam.library(), exam.conf.files, exam.findings()};
  std::fputs((options.json ? json_of(report) : text_of(report)).c_str(), stdout);
  return report.count(Verdict::fault) == 0 ? kExitFine : kExitFault;
}

}  // namespace braid::cli
