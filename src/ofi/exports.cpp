#include "ofi/exports.h"

#include <fcntl.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>

#include "base/descriptor.h"
#include "base/environment.h"
#include "ofi/fatal_settings.h"

namespace braid::ofi {
namespace {

struct Default {
  std::string_view backend;
  const char* name;
  const char* value;
  bool only_for_writes = false;
  bool (*applies)() = nullptr;
};

constexpr const char* kMonitor = "FI_MR_CACHE_MONITOR";
constexpr const char* kNoHostRegister = "FI_CXI_DISABLE_HOST_REGISTER";

// Containers often forbid it, and then naming it as the monitor leaves the provider with no cache. Like libfabric, this
// asks only for faults in user mode, which is all that an ordinary user may have. Linux before 5.11 lacks that flag.
bool has_userfaultfd() {
  constexpr int kUserModeOnly = 1;
  const auto opens = [](int flags) {
    return Descriptor(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | flags))).get() >= 0;
  };
  return opens(kUserModeOnly) || opens(0);
}

// An overflow buffer must hold the longest message that is sent without a rendezvous.
bool sends_little_eagerly() {
  return std::ranges::all_of(std::array{"FI_CXI_RDZV_THRESHOLD", "FI_CXI_RDZV_GET_MIN"},
                             [](const char* name) { return variable(name).empty() || variable(name) == "0"; });
}

// FI_CXI_RDZV_PROTO=alt_read is left to the user, as it needs a flag of the launcher. Queue sizes go by attributes.
constexpr Default kDefaults[] = {
    {"cxi", kMonitor, "userfaultfd", false, has_userfaultfd},
    // A call of the GPU runtime from the provider can deadlock with a running kernel.
    {"cxi", kNoHostRegister, "1"},
    {"cxi", "FI_CXI_RX_MATCH_MODE", "hybrid"},
    // With these, no payload is ever copied out of an overflow buffer.
    {"cxi", "FI_CXI_RDZV_THRESHOLD", "0"},
    {"cxi", "FI_CXI_RDZV_GET_MIN", "0"},
    {"cxi", "FI_CXI_RDZV_EAGER_SIZE", "0"},
    // Each receiving endpoint pins nine such buffers. SHS 13 has made them six times this size.
    {"cxi", "FI_CXI_OFLOW_BUF_SIZE", "2097152", false, sends_little_eagerly},
    {"cxi", "FI_CXI_REQ_BUF_SIZE", "2097152", false, sends_little_eagerly},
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

// If libfabric started first, it may have seen the variables or not.
size_t most_eager_bytes(bool late) {
  const auto number = [&](const char* name, size_t usual) {
    const char* text = std::getenv(name);
    const size_t given = text != nullptr ? std::strtoul(text, nullptr, 0) : usual;
    // A value that the provider finds too large gives way to its own.
    return late || given > 0 ? std::clamp<size_t>(given, usual, UINT32_MAX) : given;
  };
  constexpr size_t kLeastThreshold = 192;
  return std::max(number("FI_CXI_RDZV_THRESHOLD", 16384), kLeastThreshold) + number("FI_CXI_RDZV_GET_MIN", 2049);
}

/// Whether the process was started with this value, so that libfabric saw it whenever it started.
bool is_inherited(const char* name) {
  const std::string wanted = formatted("{}={}", name, variable(name));
  std::ifstream first_environment("/proc/self/environ");
  for (std::string entry; std::getline(first_environment, entry, '\0');)
    if (entry == wanted) return true;
  return false;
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
  exports.most_eager_bytes = most_eager_bytes(late);
  // A variable that is set now may have come from nccl.conf, after the provider looked for it.
  exports.host_register_is_on = backend == "cxi" && late && read_switch(kNoHostRegister).value_or(true);
  constexpr const char* kMatchMode = "FI_CXI_RX_MATCH_MODE";
  exports.software_may_match =
      (variable(kMatchMode) == "hybrid" || variable(kMatchMode) == "software") && (!late || is_inherited(kMatchMode));
  exports.lacks_monitor = backend == "cxi" && variable(kMonitor).empty() && !has_userfaultfd();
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

}  // namespace braid::ofi
