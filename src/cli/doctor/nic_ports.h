// The ports that a job would use, whether or not they work.
#pragma once

#include "base/settings.h"
#include "cli/doctor/sysfs.h"

namespace braid::cli::doctor {

/// In the order in which braid prefers them.
enum class Fabric { slingshot, efa, verbs, ip };

struct NicPort {
  Fabric fabric;
  std::string name;    ///< As in BRAID_NICS.
  Path folder;         ///< Of the port for an RDMA device, and else of the network interface.
  Path pci;            ///< Empty for a virtual NIC.
  bool named = false;  ///< A setting asks for it by name, so it is no spare.

  bool is_interface() const { return fabric == Fabric::slingshot || fabric == Fabric::ip; }
  bool is_roce() const { return fabric == Fabric::verbs && attribute(folder / "link_layer") == "Ethernet"; }
  /// Such as `ACTIVE` or `up`.
  std::optional<std::string> state() const;
  bool is_up() const;
};

/// Whether NCCL_SOCKET_IFNAME says which to use, and not just which to leave out.
inline bool lists_interfaces(const Settings& settings) {
  return !settings.socket_ifname.empty() && !settings.socket_ifname.starts_with('^');
}

/// The ports that these settings ask for, on the best fabric that has any. Throws Unreadable.
std::vector<NicPort> selected_ports(const Settings& settings);

}  // namespace braid::cli::doctor
