// What goes wrong when an endpoint of the fabric `efa` is closed, by release of libfabric. efa-direct just closes.
#pragma once

#include <rdma/fabric.h>

namespace braid::ofi::efa {

/// Before 2.5 the close waits for every packet in the NIC, and before 2.3 it carries on with transfers meanwhile, in
/// memory that may be gone. Later it waits only for acknowledgements.
inline bool close_waits_for_all_packets() { return fi_version() < FI_VERSION(2, 5); }

/// Before 2.2 the close frees a long send that is unfinished, and goes on using it. Before 2.1 it also crashes on a
/// receive that is matched and unfinished, or has failed. Removing the peers first has the same faults.
inline bool close_crashes_under_transfer() { return fi_version() < FI_VERSION(2, 2); }

}  // namespace braid::ofi::efa
