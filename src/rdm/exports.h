// The variables that make a provider safe for collectives. It reads them once, when libfabric starts.
#pragma once

#include "core/module.h"

namespace braid::rdm {

struct Exports {
  std::vector<Export> list;
  /// Those that braid could not set, as libfabric had started: " NAME=VALUE" for each.
  std::string too_late;

  /// The value in force, or empty.
  std::string_view value_of(std::string_view name) const;
};

/// Sets those of this back end that the user has not. Only the first call for a back end does anything.
const Exports& export_defaults(std::string_view backend, bool writes);

}  // namespace braid::rdm
