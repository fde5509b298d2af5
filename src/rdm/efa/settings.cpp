#include "rdm/efa/settings.h"

#include "base/error.h"
#include "ofi/fatal_settings.h"
#include "rdm/exports.h"

namespace braid::rdm::efa {
namespace {

constexpr const char* kUseRdma = "FI_EFA_USE_DEVICE_RDMA";
constexpr const char* kForkSafe = "FI_EFA_FORK_SAFE";

}  // namespace

void make_forks_safe() {
  if (linux_version() < 513 && ofi::is_set(kForkSafe) && ofi::read_switch(kForkSafe) != true) {
    log::warn("{}={:.80} counts as 1, since before Linux 5.13 libfabric's EFA provider would abort at a fork; unset it",
              kForkSafe, variable(kForkSafe));
    export_over(kForkSafe, "1");
  }
  ofi::drop_setting("RDMAV_HUGEPAGES_SAFE", "offers no NIC with it");
}

RdmaDemand::RdmaDemand() {
  if (ofi::read_switch(kUseRdma) != true) return;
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

}  // namespace braid::rdm::efa
