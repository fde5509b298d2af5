// The NCCL or RCCL that loaded us, and the differences between their releases.
#pragma once

#include <braid/nccl_net.h>

#include <filesystem>

namespace braid::abi {

struct Caller {
  bool rccl = false;
  int version = 0;  ///< As ncclGetVersion gives it, or 0 if unknown.
  std::filesystem::path library;

  /// Finds the caller by the library that holds its logger, the only address of its own that it hands over.
  static Caller owning(braid_nccl_logger logger);

  /// From ROCm 7.2, RCCL has an ERROR level that moves the others up by one.
  bool shifts_log_levels() const;
  /// When the last communicator goes, these releases close the plugin and forget its devices.
  bool unloads_plugin() const { return version >= 22803; }
  /// These releases also forget the plugin's name. The next communicator opens the default name, whatever
  /// NCCL_NET_PLUGIN says.
  bool forgets_plugin_name() const;
  /// These releases close the net plugin's library with a tuner that they found in it, and go on calling the plugin.
  bool closes_plugin_with_tuner() const { return version >= 22600 && version < 22706; }
  /// With `splitShare`, these finalize a parent's context while its children still connect and send through it.
  bool may_finalize_early() const { return version < 22807; }
};

/// Sends our log lines to the caller's logger, as those of INIT and of this subsystem.
void log_to(braid_nccl_logger logger, const Caller& caller, unsigned long subsystem = BRAID_NCCL_LOG_NET);

/// The name under which this library was opened, and the folder where it really is.
const char* own_library();
std::filesystem::path own_folder();

}  // namespace braid::abi
