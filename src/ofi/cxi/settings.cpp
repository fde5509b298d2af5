#include "ofi/cxi/settings.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "ofi/cxi/provider.h"
#include "ofi/variables.h"

namespace braid::ofi::cxi {
namespace {

constexpr const char* kMatchMode = "FI_CXI_RX_MATCH_MODE";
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
    {kMonitor, "userfaultfd", false, has_userfaultfd},
    // A call of the GPU runtime from the provider can deadlock with a running kernel.
    {kNoHostRegister, "1"},
    {kMatchMode, "hybrid"},
    // With these, no payload is ever copied out of an overflow buffer.
    {"FI_CXI_RDZV_THRESHOLD", "0"},
    {"FI_CXI_RDZV_GET_MIN", "0"},
    {"FI_CXI_RDZV_EAGER_SIZE", "0"},
    // Each receiving endpoint pins nine such buffers. SHS 13 has made them six times this size.
    {"FI_CXI_OFLOW_BUF_SIZE", "2097152", false, sends_little_eagerly},
    {"FI_CXI_REQ_BUF_SIZE", "2097152", false, sends_little_eagerly},
    {"FI_CXI_ENABLE_WRITEDATA", "1", true},
    // Without these two, a region can still be written after it is closed.
    {"FI_CXI_MR_MATCH_EVENTS", "1", true},
    {"FI_CXI_OPTIMIZED_MRS", "0", true},
    // It sizes the queue of immediates.
    {"FI_UNIVERSE_SIZE", "16384", true},
    // Older kernels may give a registered page to the child of a fork.
    {"CXI_FORK_SAFE", "1", false, [] { return linux_version() < 512; }},
};

// If libfabric started first, it may have seen the variables or not.
size_t eager_limit(bool late) {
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

}  // namespace

// A variable that is set now may have come from nccl.conf, after the provider looked for it.
Variables::Variables(bool writes)
    : exports(export_defaults(kName, kDefaults, writes)),
      most_eager_bytes(eager_limit(exports.late)),
      host_register_is_on(exports.late && read_switch(kNoHostRegister).value_or(true)),
      software_may_match((variable(kMatchMode) == "hybrid" || variable(kMatchMode) == "software") &&
                         (!exports.late || is_inherited(kMatchMode))),
      lacks_monitor(variable(kMonitor).empty() && !has_userfaultfd()) {}

}  // namespace braid::ofi::cxi
