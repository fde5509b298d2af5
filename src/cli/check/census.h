// Counts what a plugin could leave behind in this process.
#pragma once

#include <cstddef>

namespace braid::cli {

struct Census {
  static Census take();
  /// Fails if there are more descriptors or threads than this census found. Threads get a moment to end.
  void require_no_more(const char* after) const;
  void require_no_more_threads(const char* after) const;

  size_t descriptors = 0;
  size_t threads = 0;
};

}  // namespace braid::cli
