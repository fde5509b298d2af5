// From 2.29.7 NCCL keeps its own GIN's NICs and the net plugin's devices in one topology. Those of one name become one
// node, with the number that the net plugin gave. Where the two lists differ, GIN would then open the wrong NIC.
#pragma once

#include <string_view>

#include "abi/caller.h"
#include "host/network.h"

namespace braid::abi {

/// What to add to the name of each device, so that the caller cannot take it for one of its own. NCCL_NET_FORCE_MERGE
/// is made to match.
std::string_view name_suffix_for(const Caller& caller, const host::Network& network);

}  // namespace braid::abi
