// How much of the heap a process holds, with or without a sanitizer.
#pragma once

#include <cstdint>

namespace braid::test {

struct Heap {
  static Heap take();

  int64_t used = 0;
  /// The most of that which libfabric can have lost so far.
  int64_t excused = 0;
};

}  // namespace braid::test
