// The variables that make a provider safe for collectives. It reads them once, when libfabric starts.
#pragma once

#include "core/module.h"

namespace braid::ofi {

struct Exports {
  std::vector<Export> list;
  /// Those that braid could not set, as libfabric had started: " NAME=VALUE" for each.
  std::string too_late;
  /// Slingshot sends no longer message without a rendezvous.
  size_t most_eager_bytes = 0;
  /// Whether Slingshot may register its own buffers with the GPU's runtime, although the user has not asked for that.
  bool host_register_is_on = false;
  /// Whether Slingshot is known to match in software when the NIC runs out of entries.
  bool software_may_match = false;
  /// Whether the provider needs a monitor of its registrations, and the process may not have the one that is safe.
  bool lacks_monitor = false;

  /// The value in force, or empty.
  std::string_view value_of(std::string_view name) const;
};

/// 512 is 5.12.
int linux_version();

/// Sets those of this back end that the user has not. Only the first call for a back end does anything.
const Exports& export_defaults(std::string_view backend, bool writes);
/// The same for NCCL's, which would harm another back end, and so wait until this one is known to work.
std::vector<Export> export_for_nccl(std::string_view backend);

}  // namespace braid::ofi
