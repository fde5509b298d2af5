// The variables that make a provider safe for collectives. It reads them once, when libfabric starts.
#pragma once

#include "core/module.h"

namespace braid::ofi {

struct Default {
  const char* name;
  const char* value;
  bool only_for_writes = false;
  bool (*applies)() = nullptr;
};

struct Exports {
  bool late = false;  ///< Another library had started libfabric.
  std::vector<Export> list;
  std::string too_late;  ///< Those that braid could not set for that reason: " NAME=VALUE" for each.

  /// The value in force, or empty.
  std::string_view value_of(std::string_view name) const;
};

/// 512 is 5.12.
int linux_version();

/// Sets those of this back end that the user has not. Only the first call for a back end does anything.
const Exports& export_defaults(std::string_view backend, std::span<const Default> defaults, bool writes);

}  // namespace braid::ofi
