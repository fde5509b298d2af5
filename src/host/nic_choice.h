#pragma once

#include <vector>

#include "base/settings.h"
#include "core/backend.h"

namespace braid::host {

/// The NICs of each device, from BRAID_NICS or else NCCL_SOCKET_IFNAME. Throws if the settings select none, or name
/// one that is not there.
std::vector<std::vector<Nic>> choose_nics(const std::vector<Nic>& present, const Settings& settings);

}  // namespace braid::host
