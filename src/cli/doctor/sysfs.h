// The node's hardware as the kernel lists it, whether or not it works.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/settings.h"

namespace braid::cli::doctor {

using Path = std::filesystem::path;

/// Ends a check as unknown.
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};
constexpr const char* kHowToRead = "run the doctor as root, with the host's /sys in view";

/// The first line of a file, if it can be read.
std::optional<std::string> attribute(const Path& file);
/// The number that it starts with.
std::optional<double> number_in(const Path& file);
/// In natural order, and none if the folder is absent. Throws Unreadable.
std::vector<Path> entries_of(const Path& folder);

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

struct PciGpu {
  Path pci;
  bool amd = false;
};

/// Throws Unreadable.
std::vector<PciGpu> pci_gpus();

}  // namespace braid::cli::doctor
