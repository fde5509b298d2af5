#include "rdm/exports.h"

#include <fcntl.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "base/descriptor.h"
#include "base/environment.h"

namespace braid::rdm {
namespace {

struct Default {
  std::string_view backend;
  const char* name;
  const char* value;
  bool only_for_writes = false;
  bool (*applies)() = nullptr;
};

// Containers often forbid it, and then naming it as the monitor keeps every NIC from opening.
bool has_userfaultfd() { return Descriptor(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC))).get() >= 0; }

// FI_CXI_RDZV_PROTO=alt_read is left to the user, as it needs a flag of the launcher. Queue sizes go by attributes.
constexpr Default kDefaults[] = {
    {"cxi", "FI_MR_CACHE_MONITOR", "userfaultfd", false, has_userfaultfd},
    // A call of the GPU runtime from the provider can deadlock with a running kernel.
    {"cxi", "FI_CXI_DISABLE_HOST_REGISTER", "1"},
    {"cxi", "FI_CXI_RX_MATCH_MODE", "hybrid"},
    // With these, no payload is ever copied out of an overflow buffer.
    {"cxi", "FI_CXI_RDZV_THRESHOLD", "0"},
    {"cxi", "FI_CXI_RDZV_GET_MIN", "0"},
    {"cxi", "FI_CXI_RDZV_EAGER_SIZE", "0"},
    {"cxi", "FI_CXI_ENABLE_WRITEDATA", "1", true},
    // Without these two, a region can still be written after it is closed.
    {"cxi", "FI_CXI_MR_MATCH_EVENTS", "1", true},
    {"cxi", "FI_CXI_OPTIMIZED_MRS", "0", true},
    // It sizes the queue of immediates.
    {"cxi", "FI_UNIVERSE_SIZE", "16384", true},
    // Older kernels may give a registered page to the child of a fork.
    {"cxi", "CXI_FORK_SAFE", "1", false, [] { return linux_version() < 512; }},
    {"efa", "FI_EFA_FORK_SAFE", "1", false, [] { return linux_version() < 513; }},
};

// It defines its own variables as it starts, and this call does not start it.
bool libfabric_has_started() {
  char* value = nullptr;
  return fi_param_get(nullptr, "provider", static_cast<void*>(&value)) != -FI_ENOENT;
}

Exports apply(std::string_view backend, bool writes) {
  const bool late = libfabric_has_started();
  Exports exports;
  for (const Default& each : kDefaults) {
    if (each.backend != backend || (each.only_for_writes && !writes) || (each.applies != nullptr && !each.applies()))
      continue;
    if (late && std::getenv(each.name) == nullptr) {
      exports.too_late += formatted(" {}={}", each.name, each.value);
      continue;
    }
    exports.list.push_back(export_one(each.name, each.value));
  }
  return exports;
}

}  // namespace

int linux_version() {
  utsname system{};
  int major = 0;
  int minor = 0;
  ::uname(&system);
  return std::sscanf(system.release, "%d.%d", &major, &minor) == 2 ? 100 * major + minor : 0;
}

std::string_view Exports::value_of(std::string_view name) const {
  const auto found = std::ranges::find(list, name, &Export::name);
  return found != list.end() ? found->value : std::string_view();
}

const Exports& export_defaults(std::string_view backend, bool writes) {
  static std::mutex mutex;
  static auto* const done = new std::map<std::string_view, Exports>;
  const std::lock_guard lock(mutex);
  const auto found = done->find(backend);
  return (found != done->end() ? found : done->emplace(backend, apply(backend, writes)).first)->second;
}

std::vector<Export> export_for_nccl(std::string_view backend) {
  if (backend != "cxi") return {};
  // On GH200 and on AMD's nodes the NIC is not under the GPU's switch, and NCCL would stage data in host memory.
  return {export_one("NCCL_CROSS_NIC", "1"), export_one("NCCL_NET_GDR_LEVEL", "PHB")};
}

}  // namespace braid::rdm
