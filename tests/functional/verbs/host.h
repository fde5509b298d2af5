// One process whose devices talk to each other through the stand-in NIC, which shows what braid asked of it.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "functional/harness/link.h"
#include "functional/host/helpers.h"
#include "standin/verbs/standin.h"

namespace braid::test {

using GpuLink = GpuLinkWith<standin::DeviceMemory>;

inline std::string face(const char* name) {
  const char* built = std::getenv("TEST_BUILDDIR");
  return formatted("{}/tests/standin/verbs/.libs/lib{}.so", built != nullptr ? built : ".", name);
}

/// Loads a stand-in library, by its path under tests/standin.
/// `nics` is in the words of standin.h.
inline void on_host(const std::string& nics, Variables variables, const std::function<void()>& job) {
  const Scratch sysfs;
  variables.insert({{"STANDIN_NICS", nics},
                    {"STANDIN_SYSFS", sysfs.root()},
                    {"NCCL_IBVERBS_LIB", face("verbs")},
                    {"NCCL_SOCKET_IFNAME", "lo"},
                    {"BRAID_BACKEND", "ib"},
                    // A busy machine must not cause a failover, which would add queue pairs.
                    {"BRAID_PATH_TIMEOUT", "20s"}});
  run_alone_with(variables, job);
}

template <class Predicate>
std::vector<standin::QpRecord> pairs_where(Predicate matches) {
  std::vector<standin::QpRecord> pairs = standin::queue_pairs();
  std::erase_if(pairs, [&](const standin::QpRecord& pair) { return !matches(pair); });
  return pairs;
}

/// The live queue pairs that have sent chunks.
inline std::vector<standin::QpRecord> senders() {
  return pairs_where([](const standin::QpRecord& pair) { return pair.immediates > 0 && !pair.destroyed; });
}

inline bool is_sending(const char* nic) { return std::ranges::count(senders(), nic, &standin::QpRecord::device) > 0; }

}  // namespace braid::test
