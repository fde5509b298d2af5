// Which NICs serve which GPU, from the machine's PCI tree.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace braid::host {

constexpr unsigned kPciNvidia = 0x10de;
constexpr unsigned kPciAmd = 0x1002;

/// The vendor rules out a BMC's display, and the class NVSwitches and a GPU's audio function.
constexpr bool is_gpu(unsigned vendor, unsigned base_class) {
  constexpr unsigned kDisplay = 0x03;
  constexpr unsigned kAccelerator = 0x12;
  return (vendor == kPciNvidia || vendor == kPciAmd) && (base_class == kDisplay || base_class == kAccelerator);
}

struct PlacedNic {
  std::string name;
  std::string bus_id;  ///< Such as "0000:1a:00.0", or empty.
  int function = 0;    ///< Which of its card's functions it is.
};

/// The indices in `nics` of each device's NICs. Every NIC is in one device, and no device has more than `most`.
///
/// Each GPU gets an even share of its nearest NICs. A NIC stands alone if GPUs near it are as many as NICs, if there is
/// no GPU, or if its place is unknown. The result follows bus ids, not the order of `nics`, and a position in a device
/// means the same function on every host.
std::vector<std::vector<size_t>> group_nics(const std::vector<PlacedNic>& nics, size_t most);

/// The resolved sysfs path, as NCCL wants it, or empty. `root` is where /sys is found.
std::string pci_path_of(const std::string& bus_id, const std::filesystem::path& root = "/");

/// For PlacedNic, of an EFA device: the last byte of its GUID. 0 if that cannot be read.
int function_of(const std::string& name, const std::filesystem::path& root = "/");

}  // namespace braid::host
