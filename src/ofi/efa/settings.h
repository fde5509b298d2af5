// The settings on which the EFA provider ends or refuses a job, depending on the host.
#pragma once

#include <optional>
#include <string>

namespace braid::ofi::efa {

/// libfabric starts this provider on every host, whichever is wanted, and it aborts the process on some settings. The
/// job would start without braid, so they are dropped. This must precede the start of libfabric.
void drop_fatal_settings();
/// The same for those that do harm only if this provider is used. It comes first.
void tame_settings();

/// FI_EFA_USE_DEVICE_RDMA=1 aborts the process on a NIC without RDMA, and elsewhere asks for the default. So it is
/// kept out of the environment until the NIC is known.
class RdmaDemand {
 public:
  RdmaDemand();
  RdmaDemand(const RdmaDemand&) = delete;
  RdmaDemand& operator=(const RdmaDemand&) = delete;
  ~RdmaDemand();

  /// Keeps it out for good, with a warning.
  void refuse(const std::string& host);

 private:
  std::optional<std::string> value_;
};

}  // namespace braid::ofi::efa
