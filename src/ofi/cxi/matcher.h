// How to take back a receive on Slingshot.
//
// fi_cancel is truthful only while the NIC does the matching. Once the provider does it in software, cancelling a
// receive that has met its message reports it as complete before the bytes are in, and frees what the NIC still refers
// to. SHS 14.0.1 and libfabric 2.6 mend that, but only the second can be told by its version. Under hybrid matching an
// endpoint moves to software when the NIC runs out of entries. It never moves back, and it tells no one.
#pragma once

#include <rdma/fi_tagged.h>

#include "ofi/newer.h"
#include "ofi/profile.h"

namespace braid::ofi::cxi {

/// Cancels a receive that nothing can match. Software reports that at once, and the NIC only when the queue is next
/// read. The endpoint must get no untagged message. `nic` also stands for a cancel that is truthful in software.
inline Matcher find_matcher(fid_ep* endpoint, fid_cq* queue) {
  if (fi_version() >= FI_VERSION(2, 6)) return Matcher::nic;
  static fi_context2 context;
  if (fi_recv(endpoint, nullptr, 0, nullptr, FI_ADDR_UNSPEC, &context) != 0) return Matcher::unknown;
  fi_cancel(&endpoint->fid, &context);
  Padded<fi_cq_err_entry> entry;
  return fi_cq_readerr(queue, &entry.known, 0) == 1 ? Matcher::software : Matcher::nic;
}

}  // namespace braid::ofi::cxi
