#pragma once

#include "cli/driver/outcome.h"
#include "cli/driver/trail.h"

namespace braid::cli {

/// Calls an entry of a plugin's table, which may be missing, crash or hang.
template <typename... Params, typename... Args>
int call(const char* name, int (*function)(Params...), Args... args) {
  require(function != nullptr, "the table has no {}", name);
  const InCall mark(name);
  return function(static_cast<Params>(args)...);
}

}  // namespace braid::cli
