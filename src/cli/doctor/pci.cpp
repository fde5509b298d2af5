// ACS and the IOMMU, each of which can send traffic between a GPU and a NIC the long way round, or stop it.
#include <fcntl.h>
#include <fmt/ranges.h>
#include <linux/pci_regs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>

#include "base/descriptor.h"
#include "cli/doctor/checks.h"
#include "cli/say.h"

namespace braid::cli::doctor {
namespace {

using Names = std::vector<std::string>;

/// The control register, or 0 without the capability. Nothing if it is out of reach: without CAP_SYS_ADMIN, the
/// kernel shows only the first 64 bytes.
std::optional<uint32_t> acs_control(const Path& bridge) {
  const Descriptor config(::open((bridge / "config").c_str(), O_RDONLY | O_CLOEXEC));
  const auto word_at = [&](uint32_t offset) -> std::optional<uint32_t> {
    std::array<uint8_t, 4> bytes{};
    if (::pread(config.get(), bytes.data(), bytes.size(), offset) != std::ssize(bytes)) return {};
    return uint32_t{bytes[0]} | uint32_t{bytes[1]} << 8U | uint32_t{bytes[2]} << 16U | uint32_t{bytes[3]} << 24U;
  };
  // A broken list may loop.
  std::set<uint32_t> visited;
  for (uint32_t at = PCI_CFG_SPACE_SIZE; at >= PCI_CFG_SPACE_SIZE && visited.insert(at).second;) {
    const auto header = word_at(at);
    if (!header || *header == UINT32_MAX) return {};  // A device that does not answer reads as ones.
    if (PCI_EXT_CAP_ID(*header) == PCI_EXT_CAP_ID_ACS) {
      const auto registers = word_at(at + PCI_ACS_CAP);
      return registers ? std::optional(*registers >> 16U) : std::nullopt;
    }
    at = PCI_EXT_CAP_NEXT(*header);
  }
  return 0;
}

/// The switch ports on the way from one to the other. None if that leads through the CPU anyway.
void add_bridges(const Path& gpu, const Path& nic, std::set<Path>& bridges) {
  Path common;
  for (auto a = gpu.begin(), b = nic.begin(); a != gpu.end() && b != nic.end() && *a == *b; ++a, ++b) common /= *a;
  if (!attribute(common / "class").value_or("").starts_with("0x0604")) return;
  for (const Path* end : {&gpu, &nic})
    for (Path above = end->parent_path(); above.native().size() > common.native().size(); above = above.parent_path())
      bridges.insert(above);
}

void check_acs(Exam& exam, const std::set<Path>& bridges) {
  Names hidden;
  bool clean = true;
  for (const Path& bridge : bridges) {
    const std::string id = bridge.filename();
    const auto control = acs_control(bridge);
    if (!control) hidden.push_back(id);
    if ((control.value_or(0) & (PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_EC)) == 0) continue;
    clean = false;
    // A host of virtual machines needs ACS, and lets a NIC that translates its own addresses past it.
    const bool passable = (*control & PCI_ACS_DT) != 0;
    exam.add({Check::acs, passable ? Verdict::warning : Verdict::fault, id,
              formatted("ACS on the bridge {} sends traffic between GPU and NIC through the CPU{}", id,
                        passable ? ", unless the NIC uses ATS" : ""),
              formatted("turn ACS off in the firmware, or until the next boot with `setpci -s {} ECAP_ACS+0x6.w=0`; "
                        "on a host of virtual machines, use ATS instead",
                        id)});
  }
  if (!hidden.empty()) {
    exam.add({Check::acs, Verdict::unknown, "",
              formatted("ACS cannot be read on {} between GPUs and NICs, such as {}", counted(hidden.size(), "bridge"),
                        hidden[0]),
              "run `braid doctor --only acs` as root on the host"});
  } else if (clean) {
    exam.ok(Check::acs, "",
            bridges.empty() ? "no GPU shares a PCIe switch with a NIC"
                            : formatted("ACS is off on {} between GPUs and NICs", counted(bridges.size(), "bridge")));
  }
}

void check_iommu(Exam& exam, const std::set<Path>& devices) {
  Names translated;
  Names hidden;
  for (const Path& device : devices) {
    if (std::error_code absent; !std::filesystem::is_symlink(device / "iommu_group", absent)) continue;
    const std::string type = attribute(device / "iommu_group/type").value_or("");
    if (type != "identity") (type.starts_with("DMA") ? translated : hidden).push_back(device.filename());
  }
  if (!translated.empty())
    exam.add(
        {Check::iommu, Verdict::warning, "",
         formatted("the IOMMU translates addresses for {}, which can slow or hang GPUDirect",
                   fmt::join(translated, ", ")),
         "boot with `iommu=pt`, or on Arm `iommu.passthrough=1`, unless the platform's maker asks for translation"});
  if (!hidden.empty())
    exam.add({Check::iommu, Verdict::unknown, "",
              formatted("the IOMMU's mode cannot be told for {}", fmt::join(hidden, ", ")),
              "look for `Default domain type` in `dmesg`, which should be Passthrough"});
  if (translated.empty() && hidden.empty())
    exam.ok(Check::iommu, "", "the IOMMU is off, or passes the GPUs and NICs through");
}

}  // namespace

void check_pci(Exam& exam) {
  exam.isolate({Check::acs, Check::iommu}, "reading the PCI tree", [&] {
    std::set<Path> bridges;
    std::set<Path> devices;
    const std::vector<PciGpu> gpus = pci_gpus();
    for (const NicPort& port : selected_ports(exam.settings)) {
      if (port.fabric == Fabric::ip || port.pci.empty()) continue;
      for (const PciGpu& gpu : gpus) {
        add_bridges(gpu.pci, port.pci, bridges);
        devices.insert({gpu.pci, port.pci});
      }
    }
    if (devices.empty()) return;
    check_acs(exam, bridges);
    check_iommu(exam, devices);
  });
}

}  // namespace braid::cli::doctor
