#include "host/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

#include "base/number.h"
#include "base/text.h"

namespace braid::host {
namespace {

namespace fs = std::filesystem;

/// One control group's quota in CPUs, under version 2 or version 1.
std::optional<double> quota_of(const std::string& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

std::vector<fs::path> devices_of(const char* kind) {
  std::error_code absent;
  return {fs::directory_iterator(sysfs() / "class" / kind, absent), {}};
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return split(name.data(), '.').front();
}

Launch launch_of(const Environment& environment) {
  const auto first_of = [&](std::initializer_list<const char*> names) {
    for (const char* name : names)
      if (const std::string_view value = bare_value(environment, name); !value.empty()) return value;
    return std::string_view();
  };
  // The innermost launcher comes first: srun may start mpirun, and either may start torchrun.
  const auto rank = first_of({"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"});
  return {std::max(parse_all<int32_t>(rank).value_or(-1), -1),
          std::string(first_of({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}))};
}

size_t usable_cpus(const fs::path& root) {
  std::array<cpu_set_t, 8> mask{};
  double cpus = ::sched_getaffinity(0, sizeof mask, mask.data()) == 0 ? CPU_COUNT_S(sizeof mask, mask.data()) : 1;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const auto fields = split(line, ':');
    if (fields.size() != 3) continue;
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      // As text: libstdc++ 12 frees a block twice if it runs out of memory while adding to a path that ends in a slash.
      const std::string folder = formatted("{}/sys/fs/cgroup/{}/{}", root.native(), fields[1], group.native());
      cpus = std::min(cpus, quota_of(folder).value_or(cpus));
      if (group.empty()) break;
    }
  }
  return static_cast<size_t>(std::ceil(cpus));
}

std::vector<Nic> ip_interfaces(std::optional<bool> ipv4) {
  std::vector<Nic> found;
  for (const bool kind : {true, false}) {
    for (const auto& [name, subnet] : interface_addresses()) {
      if (is_ipv4(subnet.ip) == kind && ipv4.value_or(kind) == kind && !is_link_local(subnet.ip) &&
          std::ranges::count(found, name, &Nic::name) == 0)
        found.push_back({name, subnet.ip, subnet.prefix});
    }
  }
  return found;
}

fs::path sysfs() {
  const char* named = std::getenv("SYSFS_PATH");
  return named != nullptr ? named : "/sys";
}

bool is_efa(const fs::path& device) {
  std::error_code absent;
  return fs::read_symlink(device / "device/driver", absent).filename() == "efa";
}

bool has_rdma_devices() { return !devices_of("infiniband").empty(); }

bool has_slingshot() { return !devices_of("cxi").empty(); }

bool has_efa() { return std::ranges::any_of(devices_of("infiniband"), is_efa); }

// NCCL wants a path that ends in a bus id, and a virtio NIC sits one level below its PCI function.
fs::path pci_function_of(const fs::path& nic) {
  std::error_code ignored;
  for (fs::path device = fs::canonical(nic / "device", ignored); device.has_relative_path();
       device = device.parent_path())
    if (fs::read_symlink(device / "subsystem", ignored).filename() == "pci") return device;
  return {};
}

NicFacts nic_facts(const std::string& name, const fs::path& root) {
  const fs::path nic = root / "sys/class/net" / name;
  NicFacts facts{.pci_path = pci_function_of(nic)};
  if (!(std::ifstream(nic / "speed") >> facts.megabits) || facts.megabits <= 0) facts.megabits = kUnknownMegabits;
  return facts;
}

}  // namespace braid::host
