#include "ofi/efa/settings.h"

#include <dlfcn.h>
#include <rdma/fabric.h>

#include "base/error.h"
#include "base/log.h"
#include "ofi/efa/topology.h"
#include "ofi/variables.h"

namespace braid::ofi::efa {
namespace {

constexpr const char* kUseRdma = "FI_EFA_USE_DEVICE_RDMA";
constexpr const char* kForkSafe = "FI_EFA_FORK_SAFE";
constexpr const char* kHugePagesSafe = "RDMAV_HUGEPAGES_SAFE";
constexpr const char* kWindow = "FI_EFA_RECVWIN_SIZE";
constexpr int kUsualWindow = 16384;

/// Whether registered memory must be hidden from the child of a fork, as before Linux 5.13. libibverbs knows.
bool forks_need_care() {
  constexpr int kUnneeded = 2;
  auto* status = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "ibv_is_fork_initialized"));
  return status == nullptr || status() != kUnneeded;
}

void drop_setting(const char* name, std::string_view why) {
  if (!is_set(name)) return;
  log::warn("{}={:.80} counts as unset, since libfabric's EFA provider {}; unset it", name, variable(name), why);
  ::unsetenv(name);
}

}  // namespace

void drop_fatal_settings() {
  if (fi_version() >= FI_VERSION(1, 19))
    for (const char* name : {"FI_EFA_MTU_SIZE", "FI_EFA_TX_IOV_LIMIT", "FI_EFA_RX_IOV_LIMIT"})
      drop_setting(name, "no longer has it, and would abort");
  if (FI_VERSION(1, 19) == fi_version())
    drop_setting("FI_EFA_SHM_MAX_MEDIUM_SIZE", "no longer has it, and would abort");
  if (read_number("FI_EFA_TX_MIN_CREDITS") <= 0)
    drop_setting("FI_EFA_TX_MIN_CREDITS", "would abort unless it is a number above 0");
  if (fi_version() >= FI_VERSION(2, 0) && variable("FI_EFA_IFACE").empty())
    drop_setting("FI_EFA_IFACE", "would abort if it is empty");
  if (!read_switch("FI_EFA_USE_DEVICE_RDMA")) drop_setting("FI_EFA_USE_DEVICE_RDMA", "would abort unless it is 0 or 1");
  const bool fork_safe =
      read_switch("FI_EFA_FORK_SAFE") == true || is_set("RDMAV_FORK_SAFE") || is_set("IBV_FORK_SAFE");
  if (fork_safe && read_switch("FI_EFA_USE_HUGE_PAGE") == true && forks_need_care())
    drop_setting("FI_EFA_USE_HUGE_PAGE", "would abort on it where memory is kept safe from forks");
}

void tame_settings() {
  if (is_set(kForkSafe) && read_switch(kForkSafe) != true && forks_need_care()) {
    log::warn("{}={:.80} counts as 1, since libfabric's EFA provider would abort at a fork on this kernel; unset it",
              kForkSafe, variable(kForkSafe));
    export_over(kForkSafe, "1");
  }
  if (is_set(kHugePagesSafe) && forks_need_care()) drop_setting(kHugePagesSafe, "would offer no NIC on this kernel");
  if (fi_version() < FI_VERSION(2, 0) && read_number(kWindow) < kUsualWindow)
    drop_setting(kWindow, "would abort once more messages than that had overtaken another");
}

RdmaDemand::RdmaDemand() {
  if (read_switch(kUseRdma) != true) return;
  // Before 1.18 these have RDMA only if they are asked for it.
  if (fi_version() < FI_VERSION(1, 18) && instance_type().starts_with("p4d")) return;
  value_ = variable(kUseRdma);
  ::unsetenv(kUseRdma);
}

RdmaDemand::~RdmaDemand() {
  if (value_) despite_no_memory([&] { export_over(kUseRdma, *value_); });
}

void RdmaDemand::refuse(const std::string& host) {
  if (!value_) return;
  log::warn("{}={} counts as unset, since libfabric shows no RDMA on the EFA NICs of {} and would abort; unset it",
            kUseRdma, *value_, host);
  value_.reset();
}

}  // namespace braid::ofi::efa
