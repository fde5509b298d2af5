// Which back end braid would use, and whether that is the one that the hardware calls for.
#include <fmt/ranges.h>

#include <algorithm>

#include "abi/tuner_guard.h"
#include "cli/doctor/checks.h"
#include "cli/info/info.h"
#include "host/machine.h"

namespace braid::cli::doctor {
namespace {

/// The check of ports explains those that are down.
void find_lost_ports(Exam& exam, const host::Network& network) try {
  const std::vector<Nic> usable = network.backend->nics();
  for (const NicPort& port : selected_ports(exam.settings)) {
    const bool served = (port.fabric == Fabric::verbs && network.backend_name == "ib") ||
                        (port.fabric == Fabric::efa && network.backend_name == "efa");
    if (served && port.is_up() && std::ranges::count(usable, port.name, &Nic::name) == 0)
      exam.add({Check::backend, port.named ? Verdict::fault : Verdict::warning, port.name,
                formatted("{} is up, but the {} back end cannot use it", port.name, network.backend_name),
                "check its GIDs, its file in /dev/infiniband, and that rdma-core has its provider"});
  }
} catch (const Unreadable& error) {
  exam.add(
      {Check::backend, Verdict::unknown, "", formatted("a better one may be missed, as {}", error.what()), kHowToRead});
}

/// braid settles for loopback where there is nothing else, which serves only a job on one node.
void find_isolation(Exam& exam, const host::Network& network) {
  const bool tcp = network.interfaces.empty();
  const std::vector<Nic>& doors = tcp ? network.devices.back().nics : network.interfaces;
  const bool only_loopback = doors.size() == 1 && doors[0].name == "lo" && (!tcp || network.devices.size() == 1);
  const bool meant = lists_interfaces(exam.settings) || (tcp && !exam.settings.nics.empty());
  if (only_loopback && !meant)
    exam.add({Check::backend, Verdict::fault, "lo",
              "the only interface with an address is lo, which no other node can reach",
              "bring another up, or for a job on one node set NCCL_SOCKET_IFNAME=lo"});
}

/// NCCL takes the first interface that passes its filter, and a filter that only excludes lets lo through.
void find_bootstrap(Exam& exam) {
  const Settings& settings = exam.settings;
  std::vector<Nic> present = host::ip_interfaces(wants_ipv4(settings.socket_family));
  const std::optional<Nic> first = host::bootstrap_interface(present, settings);
  if (!first) return;
  const std::string place = formatted("NCCL would bootstrap on {} {}", first->name, to_text(first->ip));
  std::erase_if(present, [](const Nic& nic) { return nic.name == "lo" || is_link_local(nic.ip); });
  const std::optional<Nic> next = host::bootstrap_interface(present, settings);
  if (first->name != "lo" || !next) return exam.ok(Check::backend, first->name, place);
  exam.add(
      {Check::backend, Verdict::warning, "NCCL_SOCKET_IFNAME",
       formatted("{}, which no other node can reach, as {} lets it through", place, exam.quote("NCCL_SOCKET_IFNAME")),
       formatted("leave lo out, or set NCCL_SOCKET_IFNAME={}", next->name)});
}

void describe(Exam& exam, const host::Network& network) {
  std::vector<std::string_view> names;
  names.reserve(network.devices.size());
  for (const host::Device& device : network.devices) names.emplace_back(device.name);
  if (network.fallback.empty())
    exam.ok(Check::backend, network.backend_name,
            formatted("braid would use {} on {}", network.backend_name, fmt::join(names, ", ")));
  const Settings& settings = exam.settings;
  if (network.backend_name == "tcp" && settings.backend.empty() && *settings.ib_disable != 0 &&
      host::has_rdma_devices())
    exam.add({Check::backend, Verdict::warning, "NCCL_IB_DISABLE",
              exam.quote("NCCL_IB_DISABLE") + " keeps braid from this node's RDMA NICs, and TCP is far slower",
              "unset it, or set BRAID_BACKEND=tcp if that is meant"});
  find_isolation(exam, network);
  find_bootstrap(exam);
  find_lost_ports(exam, network);
}

}  // namespace

void check_backend(Exam& exam) {
  exam.isolate({Check::backend, Check::slingshot, Check::gpudirect}, "opening the back end", [&] {
    Info info;
    gather_network(info, exam.conf, exam.settings);
    const host::Network* network = info.network.get();
    // The check of the tuner reports its file.
    std::erase(info.errors, abi::TunerGuard::of_job().error());
    const std::string usual_fix = "install what is missing; `braid info` lists each back end with its reason";
    for (const std::string& error : info.errors) exam.relay(Check::backend, Verdict::fault, error, usual_fix);
    for (const std::string& warning : info.warnings)
      exam.relay(Check::backend, warning == network->fallback ? Verdict::fault : Verdict::warning, warning, usual_fix);
    if (network != nullptr) describe(exam, *network);
    if (exam.wants(Check::slingshot)) check_slingshot(exam, network);
    if (exam.wants(Check::gpudirect)) check_gpudirect(exam, network);
  });
}

}  // namespace braid::cli::doctor
