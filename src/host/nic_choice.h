#pragma once

#include <braid/nccl_net.h>

#include <functional>
#include <optional>
#include <vector>

#include "base/settings.h"
#include "core/backend.h"

namespace braid::host {

using NicGroups = std::vector<std::vector<Nic>>;

/// The NICs of each device, from BRAID_NICS or else NCCL_SOCKET_IFNAME. Throws if the settings select none, or name
/// one that is not there. Within a filter, link-local addresses serve only if no other does, bridges and tunnels come
/// last, and unplugged NICs after those.
NicGroups choose_nics(const std::vector<Nic>& present, const Settings& settings);
/// The interface on which NCCL opens its own sockets, if any. `present` is in the kernel's order.
std::optional<Nic> bootstrap_interface(const std::vector<Nic>& present, const Settings& settings);
/// The same as choose_nics for verbs, with NCCL_IB_HCA as the filter. Adds a warning where it may select more than was
/// meant.
NicGroups choose_ports(const std::vector<Nic>& present, const Settings& settings, std::vector<std::string>& warnings);
/// Of ports with no link, those within NCCL_IB_HCA that are meant to have one: it names them in full, or they have been
/// given an address. Most others have no cable for good.
std::vector<Nic> expected_ports(std::vector<Nic> unplugged, const Settings& settings);

/// Where the NICs of a device lie in the network, as NCCL_IB_HCA says.
struct Labels {
  int16_t rail = BRAID_NET_UNSET;
  int16_t plane = BRAID_NET_UNSET;
};
Labels labels_of(const std::vector<Nic>& device, const Settings& settings);

/// Whether BRAID_NICS leaves these NICs in the running.
bool names_any(const std::vector<Nic>& present, const Settings& settings);

/// Joins NICs that are functions of one PCI device, as the ports of one card are. Those with no PCI path are
/// all equally near to every GPU, and are joined too. An unplugged NIC makes no device of its own.
NicGroups join_cards(const NicGroups& singles, const std::function<std::string(const Nic&)>& pci_path_of);

/// The NICs that a device may borrow. They start after its own, so that devices do not all fall back on the same one.
std::vector<Nic> choose_standbys(const std::vector<Nic>& all, const std::vector<Nic>& own, size_t most_nics = kMaxNics);

}  // namespace braid::host
