#include "cli/doctor/nic_ports.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "host/machine.h"
#include "host/nic_choice.h"
#include "host/topology.h"

namespace braid::cli::doctor {
namespace {

using Ports = std::vector<NicPort>;

Ports slingshot_ports() {
  Ports ports;
  for (const Path& device : listed_under("class", "cxi")) {
    const std::vector<Path> interfaces = entries_of(device / "device/net");
    ports.push_back({Fabric::slingshot, device.filename(), interfaces.empty() ? device / "device/net" : interfaces[0],
                     host::pci_function_of(device)});
  }
  return ports;
}

Ports rdma_ports(Fabric fabric) {
  Ports ports;
  for (const Path& device : listed_under("class", "infiniband")) {
    const bool iwarp = attribute(device / "node_type").value_or("").ends_with("RNIC");
    if (iwarp || host::is_efa(device) != (fabric == Fabric::efa)) continue;
    std::vector<Path> folders = entries_of(device / "ports");
    if (folders.empty()) folders.push_back(device / "ports/1");
    for (const Path& folder : folders) {
      const std::string suffix = folders.size() > 1 ? ":" + folder.filename().string() : "";
      ports.push_back({fabric, device.filename().string() + suffix, folder, host::pci_function_of(device)});
    }
  }
  return ports;
}

/// Most hosts have idle interfaces, so those count only if a setting lists them.
Ports ip_ports(const Settings& settings) {
  const bool listed = !settings.nics.empty() || lists_interfaces(settings);
  std::vector<Nic> working = host::ip_interfaces(wants_ipv4(settings.socket_family));
  std::erase_if(working, [](const Nic& nic) { return nic.unplugged || is_link_local(nic.ip); });
  Ports ports;
  for (const Path& folder : listed_under("class", "net"))
    if (listed || std::ranges::count(working, folder.filename().string(), &Nic::name) > 0)
      ports.push_back({Fabric::ip, folder.filename(), folder, host::pci_function_of(folder)});
  return ports;
}

bool names(std::string_view filter, const std::string& port) {
  if (filter.starts_with('^')) return false;
  if (filter.starts_with('=')) filter.remove_prefix(1);
  return std::ranges::any_of(split(filter, ','),
                             [&](const std::string& name) { return name == port || name == port + ":1"; });
}

/// Applies the back end's own rules of choice, but to ports that are down as well.
Ports narrowed(Ports ports, const Settings& settings) {
  if (!settings.nics.empty()) {
    std::erase_if(ports, [&](const NicPort& port) { return !host::names_any({Nic{port.name}}, settings); });
    for (NicPort& port : ports) port.named = true;
    return ports;
  }
  if (ports.empty() || ports[0].fabric < Fabric::verbs) return ports;
  const bool verbs = ports[0].fabric == Fabric::verbs;
  std::vector<Nic> all;
  for (const NicPort& port : ports) all.push_back({port.name});
  host::NicGroups chosen;
  try {
    std::vector<std::string> warnings;
    chosen = verbs ? host::choose_ports(all, settings, warnings) : host::choose_nics(all, settings);
  } catch (const Error&) {
    // The check of the back end reports a filter that selects nothing.
  }
  std::erase_if(ports, [&](const NicPort& port) {
    return std::ranges::none_of(chosen, [&](const std::vector<Nic>& single) { return single[0].name == port.name; });
  });
  for (NicPort& port : ports) port.named = names(verbs ? settings.ib_hca : settings.socket_ifname, port.name);
  return ports;
}

}  // namespace

std::optional<std::string> NicPort::state() const {
  const auto text = attribute(folder / (is_interface() ? "operstate" : "state"));
  return text ? std::optional(split(*text, ':').back()) : std::nullopt;
}

// An interface whose driver has no notion of carrier, such as loopback, is `unknown` while it is up.
bool NicPort::is_up() const {
  const auto now = state();
  return now == "ACTIVE" || now == "up" || now == "unknown";
}

std::vector<NicPort> selected_ports(const Settings& settings) {
  const auto allows = [&](std::string_view backend) {
    return settings.backend.empty() || settings.backend == "ofi" || settings.backend == backend;
  };
  Ports ports;
  if (allows("cxi")) ports = narrowed(slingshot_ports(), settings);
  if (ports.empty() && allows("efa")) ports = narrowed(rdma_ports(Fabric::efa), settings);
  if (ports.empty() && (allows("ib") || allows("mrc")) && *settings.ib_disable == 0)
    ports = narrowed(rdma_ports(Fabric::verbs), settings);
  if (ports.empty() && allows("tcp")) ports = narrowed(ip_ports(settings), settings);
  return ports;
}

}  // namespace braid::cli::doctor
