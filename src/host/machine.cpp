#include "host/machine.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

#include "base/descriptor.h"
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

/// Sysfs may be that of another network namespace, so the kernel is asked through a socket.
std::optional<ifreq> ask_about(const std::string& interface, unsigned long question, void* data = nullptr) {
  ifreq request{};
  interface.copy(request.ifr_name, sizeof request.ifr_name - 1);
  request.ifr_data = static_cast<char*>(data);
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ::ioctl(socket.get(), question, &request) == 0 ? std::optional(request) : std::nullopt;
}

Nic::Kind kind_of(const std::string& interface) {
  if (std::error_code absent; fs::exists("/sys/class/net/" + interface + "/device", absent)) return Nic::Kind::card;
  constexpr std::string_view kOverlays[] = {"bridge", "geneve", "tun", "vxlan"};
  constexpr int kPlainLinks[] = {ARPHRD_ETHER, ARPHRD_INFINIBAND, ARPHRD_LOOPBACK};
  ethtool_drvinfo info{.cmd = ETHTOOL_GDRVINFO};
  const auto address = ask_about(interface, SIOCGIFHWADDR);
  const bool overlay = (ask_about(interface, SIOCETHTOOL, &info) && std::ranges::count(kOverlays, info.driver) > 0) ||
                       (address && std::ranges::count(kPlainLinks, address->ifr_hwaddr.sa_family) == 0);
  return overlay ? Nic::Kind::overlay : Nic::Kind::virtual_link;
}

uint32_t mtu_of(const std::string& interface) {
  const auto answer = ask_about(interface, SIOCGIFMTU);
  return answer && interface != "lo" ? answer->ifr_mtu : 0;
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
  std::vector<InterfaceAddress> addresses = interface_addresses();
  std::ranges::stable_sort(addresses, {}, [](const InterfaceAddress& each) {
    return std::pair(!is_ipv4(each.subnet.ip), is_link_local(each.subnet.ip));
  });
  std::vector<Nic> found;
  for (const auto& [name, subnet, running] : addresses) {
    if (ipv4 == !is_ipv4(subnet.ip) || std::ranges::count(found, name, &Nic::name) > 0) continue;
    const std::string interface = without_alias(name);
    found.push_back({name, subnet.ip, subnet.prefix, false, kind_of(interface), !running, 0, mtu_of(interface),
                     is_link_local(subnet.ip) ? ::if_nametoindex(interface.c_str()) : 0});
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

bool has_verbs_nics() { return !std::ranges::all_of(devices_of("infiniband"), is_efa); }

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
