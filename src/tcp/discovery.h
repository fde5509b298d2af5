#pragma once

#include <optional>
#include <vector>

#include "core/backend.h"
#include "ofi/handles.h"

namespace braid::ofi {

/// A NIC, with the provider's description of an endpoint on it.
struct Interface {
  Nic nic;
  Owned<fi_info> info;
};

/// The NICs that the native TCP provider offers, one address each. Throws the reason if there are none.
/// `unfiltered` finds them whatever FI_PROVIDER and FI_TCP_IFACE say.
std::vector<Interface> discover_tcp(std::optional<bool> ipv4, bool unfiltered);

}  // namespace braid::ofi
