// The variables that make the provider safe for collectives, and what follows from their values.
#pragma once

#include "ofi/exports.h"

namespace braid::ofi::cxi {

struct Variables {
  /// Sets those that the user has not.
  explicit Variables(bool writes);

  const Exports& exports;
  /// The provider sends no longer message without a rendezvous.
  size_t most_eager_bytes;
  /// Whether it may register its own buffers with the GPU's runtime, although the user has not asked for that.
  bool host_register_is_on;
  /// Whether it is known to match in software when the NIC runs out of entries.
  bool software_may_match;
  /// Whether it needs a monitor of its registrations, and the process may not have the one that is safe.
  bool lacks_monitor;
};

}  // namespace braid::ofi::cxi
