// The VNI, without which a Slingshot NIC does not open, and settings that need more than themselves.
#include <algorithm>

#include "cli/doctor/checks.h"
#include "cli/info/info.h"

namespace braid::cli::doctor {
namespace {

constexpr const char* kVnis = "SLINGSHOT_VNIS";

/// Only opening a NIC tells, as a site may give a VNI through a default service and no variable.
void check_vni(Exam& exam, const std::vector<NicPort>& ports, const host::Network* network) {
  const bool in_use = network != nullptr && network->backend_name == "cxi";
  const auto backends = host::backend_names();
  const BackendState cxi =
      in_use ? BackendState{"cxi", true, "", network->backend->nics()}
             : try_backend(*std::ranges::find(backends, "cxi", &host::BackendName::name), exam.settings);
  if (!cxi.usable && cxi.detail.find("has no VNI") != std::string::npos)
    return exam.relay(Check::slingshot, Verdict::fault, cxi.detail, "ask the launcher for a VNI");
  if (!cxi.usable)
    return exam.relay(Check::slingshot, Verdict::unknown, "the VNI cannot be tried: " + cxi.detail, "mend that first");

  const bool given = exam.value_of(kVnis) != nullptr;
  for (const NicPort& port : ports) {
    if (std::ranges::count(cxi.nics, port.name, &Nic::name) > 0) {
      exam.ok(Check::slingshot, port.name,
              formatted("{} opens, with {}", port.name, given ? exam.quote(kVnis) : "the VNI of a default service"));
    } else {
      exam.add({Check::slingshot, port.named ? Verdict::fault : Verdict::warning, port.name,
                port.name + " does not open, so braid leaves it out",
                "check its link, and that SLINGSHOT_DEVICES and SLINGSHOT_SVC_IDS give this job a service on it"});
    }
  }
}

void check_rendezvous(Exam& exam, const std::vector<NicPort>& ports) {
  constexpr const char* kProtocol = "FI_CXI_RDZV_PROTO";
  if (bare_value(exam.conf.environment, kProtocol) != "alt_read") return;
  for (const NicPort& port : ports) {
    const Path file = port.pci / "properties/rdzv_get_en";
    const auto enabled = port.pci.empty() ? std::nullopt : attribute(file);
    if (enabled == "0") continue;
    exam.add({Check::slingshot, enabled ? Verdict::fault : Verdict::unknown, port.name,
              formatted("{} needs rdzv_get_en at 0, and on {} it {}", exam.quote(kProtocol), port.name,
                        enabled ? "is " + *enabled : "cannot be read"),
              "start the job with `srun --network=disable_rdzv_get` or `mpiexec --disable_rdzv_get`, or unset it"});
  }
}

}  // namespace

void check_slingshot(Exam& exam, const host::Network* network) try {
  const std::vector<NicPort> ports = selected_ports(exam.settings);
  if (ports.empty() || ports[0].fabric != Fabric::slingshot) return;
  check_vni(exam, ports, network);
  check_rendezvous(exam, ports);
  constexpr const char* kFineGrain = "HSA_FORCE_FINE_GRAIN_PCIE";
  if (exam.rccl && bare_value(exam.conf.environment, kFineGrain) != "1")
    exam.add({Check::slingshot, Verdict::warning, kFineGrain,
              formatted("{} is not 1, as HPE advises it to be on AMD's GPUs", kFineGrain),
              formatted("export {}=1 in the job's script", kFineGrain)});
} catch (const Unreadable& error) {
  exam.add({Check::slingshot, Verdict::unknown, "", error.what(), kHowToRead});
}

}  // namespace braid::cli::doctor
