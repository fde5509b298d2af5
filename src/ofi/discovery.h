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
std::vector<Interface> discover_tcp(std::optional<bool> ipv4);

}  // namespace braid::ofi
