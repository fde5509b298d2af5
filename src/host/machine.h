// Facts about this host and this process, from the kernel.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace braid::host {

/// Without the domain.
std::string host_name();

/// The CPUs that this process can really have: its affinity, cut down to the quota of its control groups.
/// `root` is where /proc and /sys are found.
size_t usable_cpus(const std::filesystem::path& root = "/");

struct NicFacts {
  std::string pci_path;  ///< Empty for a virtual NIC.
  int megabits = 0;
};

NicFacts nic_facts(const std::string& name, const std::filesystem::path& root = "/");

/// The file that holds this code or data, by the name under which it was loaded.
std::filesystem::path library_of(const void* address);

}  // namespace braid::host
