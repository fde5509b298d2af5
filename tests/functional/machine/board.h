// Describes a made-up machine to hwloc.
#pragma once

#include <string>
#include <vector>

#include "functional/host/helpers.h"
#include "host/topology.h"

namespace braid::test {

/// A PCI class, vendor and device.
using Part = const char*;
constexpr Part kNvidiaGpu = "0302 [10de:2330]";
constexpr Part kNvSwitch = "0680 [10de:22a3]";
constexpr Part kAmdDie = "0380 [1002:7408]";
constexpr Part kAmdAccelerator = "1200 [1002:74a1]";
constexpr Part kBmcDisplay = "0300 [1a03:2000]";
constexpr Part kEfa = "0200 [1d0f:efa1]";
constexpr Part kSlingshot = "0200 [17db:0501]";

/// The parts below one PCI switch, which has a host bridge to itself.
using Switch = std::vector<Part>;
using Package = std::vector<Switch>;

/// While it lives, hwloc sees this machine.
class Board {
 public:
  explicit Board(const std::vector<Package>& packages) {
    std::string inside;
    for (size_t index = 0; index < packages.size(); ++index) {
      const unsigned mask = 1U << index;
      std::string below = cpu_object("NUMANode", index, mask, "") + cpu_object("PU", index, mask, "");
      for (const Switch& parts : packages[index]) below += add_switch(parts);
      inside += cpu_object("Package", index, mask, below);
    }
    const std::string machine = cpu_object("Machine", 0, (1U << packages.size()) - 1, inside);
    const std::string xml =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n" + machine + "</topology>\n";
    ::setenv("HWLOC_XMLFILE", folder_.write("board.xml", xml).c_str(), 1);
  }

  /// In the order given, named by their switch and their place in it: a0, a1, b0.
  std::vector<host::PlacedNic> nics;

 private:
  static std::string object(const char* type, const std::string& attributes, const std::string& inside) {
    return formatted("<object type=\"{}\" {}>\n{}</object>\n", type, attributes, inside);
  }

  static std::string cpu_object(const char* type, size_t index, unsigned mask, const std::string& inside) {
    return object(type,
                  formatted(R"(os_index="{0}" cpuset="{1:#x}" complete_cpuset="{1:#x}" nodeset="{1:#x}" )"
                            R"(complete_nodeset="{1:#x}")",
                            index, mask),
                  inside);
  }

  static std::string pci(const std::string& bus_id, Part part) {
    return formatted(R"(pci_busid="{}" pci_type="{} [0000:0000] 00")", bus_id, part);
  }

  std::string add_switch(const Switch& parts) {
    const unsigned domain = switches_++;
    std::string inside;
    size_t slot = 0;
    size_t nics_here = 0;
    for (const Part part : parts) {
      const std::string bus_id = formatted("{:04x}:1a:{:02x}.0", domain, slot++);
      inside += object("PCIDev", pci(bus_id, part), "");
      if (std::string_view(part).starts_with("02"))
        nics.push_back({formatted("{}{}", static_cast<char>('a' + domain), nics_here++), bus_id});
    }
    const std::string upstream = pci(formatted("{:04x}:00:01.0", domain), "0604 [1000:c030]");
    inside =
        object("Bridge", formatted(R"(bridge_type="1-1" bridge_pci="{:04x}:[1a-1a]" {})", domain, upstream), inside);
    return object("Bridge", formatted(R"(bridge_type="0-1" bridge_pci="{:04x}:[00-1a]")", domain), inside);
  }

  Scratch folder_;
  unsigned switches_ = 0;
};

}  // namespace braid::test
