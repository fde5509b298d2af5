#pragma once

#include "core/module.h"

namespace braid::ofi::efa {

/// Such as p4d.24xlarge.
std::string instance_type();

/// The microseconds that AWS's own plugin reports to NCCL there, which NCCL's choice of algorithm is known to suit.
float latency_of(std::string_view instance_type);

/// Gives NCCL the PCI tree of an instance type whose hypervisor hides it, unless the user or the site has given
/// one. NCCL reads it for each communicator, after it has started the network.
std::optional<Export> export_topology();

}  // namespace braid::ofi::efa
