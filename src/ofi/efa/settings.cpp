#include "ofi/efa/settings.h"

#include "base/error.h"
#include "ofi/fatal_settings.h"
#include "ofi/efa/topology.h"

namespace braid::ofi::efa {
namespace {

constexpr const char* kUseRdma = "FI_EFA_USE_DEVICE_RDMA";
constexpr const char* kForkSafe = "FI_EFA_FORK_SAFE";
constexpr const char* kHugePagesSafe = "RDMAV_HUGEPAGES_SAFE";
constexpr const char* kWindow = "FI_EFA_RECVWIN_SIZE";
constexpr int kUsualWindow = 16384;

}  // namespace

void tame_settings() {
  if (is_set(kForkSafe) && read_switch(kForkSafe) != true && forks_need_care()) {
    log::warn("{}={:.80} counts as 1, since libfabric's EFA provider would abort at a fork on this kernel; unset it",
              kForkSafe, variable(kForkSafe));
    export_over(kForkSafe, "1");
  }
  if (is_set(kHugePagesSafe) && forks_need_care())
    drop_setting(kHugePagesSafe, "would offer no NIC on this kernel");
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
