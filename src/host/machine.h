// Facts about this host and this process, from the kernel.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/environment.h"
#include "core/module.h"

namespace braid::host {

/// Without the domain.
std::string host_name();

/// What the launcher says of this process, if anything.
struct Launch {
  int32_t rank = -1;
  std::string job;
};
Launch launch_of(const Environment& environment);

/// The CPUs that this process can really have: its affinity, cut down to the quota of its control groups.
/// `root` is where /proc and /sys are found.
size_t usable_cpus(const std::filesystem::path& root = "/");

/// The network interfaces that are up, each with one address: of this kind, or else by preference IPv4. A link-local
/// address is the last choice.
std::vector<Nic> ip_interfaces(std::optional<bool> ipv4);

/// /sys or, as for the verbs library, what SYSFS_PATH names.
std::filesystem::path sysfs();

/// Whether the kernel has such a device.
bool has_rdma_devices();
bool has_verbs_nics();  ///< InfiniBand or RoCE.
bool has_slingshot();
bool has_efa();

/// These take a folder under `class` in sysfs. The path is empty for a virtual NIC.
bool is_efa(const std::filesystem::path& device);
std::filesystem::path pci_function_of(const std::filesystem::path& nic);

/// Of a network interface.
NicFacts nic_facts(const std::string& name, const std::filesystem::path& root = "/");

}  // namespace braid::host
