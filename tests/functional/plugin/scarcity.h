// Makes allocations or new threads fail, by taking the place of operator new and pthread_create in the process.
#pragma once

#include <atomic>
#include <cstdint>

namespace braid::test {

/// Numbers the requests for one resource. Those of a stand-in or a GPU's runtime are never refused.
struct Ration {
  std::atomic<int> deciding = 0;
  std::atomic<uint64_t> asked = 0;
  std::atomic<uint64_t> first_refused = UINT64_MAX;
  std::atomic<uint64_t> last_refused = UINT64_MAX;

  bool grants();
  void lift();
};

Ration& allocations();
Ration& threads();

}  // namespace braid::test
