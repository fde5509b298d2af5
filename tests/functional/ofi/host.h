// A host whose NICs are the stand-in providers'.
#pragma once

#include <array>

#include "functional/harness/link.h"
#include "standin/ofi/standin.h"
#include "suite.h"

namespace braid::test {

namespace fake = standin::ofi;
using GpuLink = GpuLinkWith<fake::DeviceMemory>;

/// A kind of NIC, and what braid must make of it.
struct Fabric {
  const char* backend;
  const char* words;  ///< As in standin.h.
  bool writes;
  const char* mover = "";  ///< If it must be asked for.
  const char* match_mode = nullptr;
};

constexpr Fabric kCxi{"cxi", "profile=1.22", false};
/// Its endpoints move to matching in software.
constexpr Fabric kCxiOutOfEntries{"cxi", "profile=1.22 entries=4", false};
constexpr Fabric kCxiInSoftware{"cxi", "profile=1.22", false, "", "software"};
constexpr Fabric kCxiWrites{"cxi", "profile=2.5", true, "write"};
constexpr Fabric kEfaTagged{"efa", "profile=read", false};
constexpr Fabric kEfaWrites{"efa", "profile=write", true};
constexpr Fabric kEfaDirect{"efa", "profile=write direct=1", true};
constexpr Fabric kEfaNewest{"efa", "profile=unsolicited direct=1 inorder=1", true};

inline constexpr std::array kFabrics{kCxi, kCxiWrites, kEfaTagged, kEfaWrites, kEfaDirect, kEfaNewest};
inline constexpr std::array kTaggedFabrics{kCxi, kEfaTagged};
inline constexpr std::array kWritingFabrics{kCxiWrites, kEfaWrites, kEfaDirect};

inline std::string built(const char* file) {
  return formatted("{}/tests/standin/{}", std::getenv("TEST_BUILDDIR"), file);
}

inline void load_runtime(bool amd) {
  const std::string library = built(amd ? "gpu/hip/.libs/libamdhip64.so" : "gpu/cuda/.libs/libcuda.so.1");
  expect(::dlopen(library.c_str(), RTLD_NOW) != nullptr, "cannot load {}", library);
}

inline Variables on_fabric(const Fabric& fabric, const std::string& nics, Variables variables = {}) {
  variables.insert({{"FI_PROVIDER_PATH", built("ofi/.libs")},
                    {std::string_view(fabric.backend) == "cxi" ? "STANDIN_CXI" : "STANDIN_EFA", nics},
                    {"STANDIN_OFI", formatted("full=2 {}", fabric.words)},
                    {"NCCL_SOCKET_IFNAME", "lo"},
                    {"BRAID_BACKEND", fabric.backend},
                    {"BRAID_MOVER", fabric.mover},
                    // Where userfaultfd is forbidden, braid would warn.
                    {"FI_MR_CACHE_MONITOR", "disabled"},
                    // A busy machine must not cause a failover.
                    {"BRAID_PATH_TIMEOUT", "20s"}});
  if (fabric.match_mode != nullptr) variables.emplace("FI_CXI_RX_MATCH_MODE", fabric.match_mode);
  return variables;
}

/// The sum of a count over the endpoints of the NICs whose names start so.
inline uint64_t total(uint64_t fake::EndpointRecord::*count, std::string_view nics = "") {
  uint64_t sum = 0;
  for (const fake::EndpointRecord& endpoint : fake::endpoints())
    sum += endpoint.nic.starts_with(nics) ? endpoint.*count : 0;
  return sum;
}

inline void expect_mover_of(const Fabric& fabric) {
  expect((total(&fake::EndpointRecord::tagged_sends) == 0) == fabric.writes, "the other mover was used");
}

}  // namespace braid::test
