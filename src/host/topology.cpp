#include "host/topology.h"

#include <hwloc.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <memory>
#include <numeric>
#include <tuple>

#include "base/log.h"
#include "base/text.h"

namespace braid::host {
namespace {

using Tree = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using Group = std::vector<size_t>;

/// Null on failure.
Tree load_tree() {
  hwloc_topology_t raw = nullptr;
  Tree tree(hwloc_topology_init(&raw) == 0 ? raw : nullptr, hwloc_topology_destroy);
  if (!tree) return tree;
#if HWLOC_API_VERSION >= 0x20100
  // x86 moves the thread from CPU to CPU, pci uses a library that is not thread-safe, and the rest start GPU runtimes.
  // sysfs has all that we need.
  for (const char* name : {"x86", "pci", "cuda", "nvml", "rsmi", "levelzero", "opencl", "gl"})
    hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, name);
#endif
  // Ranks confined to different CPUs must see the same tree. Later releases call this INCLUDE_DISALLOWED.
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM);
  hwloc_topology_set_cache_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(raw) != 0) tree.reset();
  return tree;
}

/// How many GPUs are below each object that has any.
std::map<hwloc_obj_t, size_t> count_gpus(hwloc_topology_t tree) {
  std::map<hwloc_obj_t, size_t> below;
  for (auto* device = hwloc_get_next_pcidev(tree, nullptr); device != nullptr; device = device->next_cousin) {
    if (!is_gpu(device->attr->pcidev.vendor_id, device->attr->pcidev.class_id >> 8)) continue;
    for (auto* above = device->parent; above != nullptr; above = above->parent) ++below[above];
  }
  return below;
}

/// Puts functions in the order 0, 1, 0, 1, each by bus id. Two functions of an EFA card share its resources, and do
/// best when each talks to its like; bus ids alone would not do, as the hypervisor deals them differently on each host.
void alternate_functions(Group& group, const std::vector<PlacedNic>& nics) {
  std::map<int, size_t> seen;
  std::map<size_t, std::pair<size_t, int>> turn;
  for (const size_t nic : group) turn[nic] = {seen[nics[nic].function]++, nics[nic].function};
  std::ranges::sort(group, {}, [&](size_t nic) { return turn[nic]; });
}

size_t divide_up(size_t whole, size_t part) { return whole / part + (whole % part != 0 ? 1 : 0); }

/// Cuts the NICs that are equally near to some GPUs into devices, as many for each GPU.
void share_out(Group near, size_t gpus, size_t most, const std::vector<PlacedNic>& nics, std::vector<Group>& devices) {
  alternate_functions(near, nics);
  auto next = near.begin();
  for (size_t left = std::min(near.size(), gpus * divide_up(divide_up(near.size(), gpus), most)); left > 0; --left) {
    const auto size = static_cast<ptrdiff_t>(divide_up(near.end() - next, left));
    alternate_functions(devices.emplace_back(next, next + size), nics);
    next += size;
  }
}

/// `order` lists the NICs by bus id.
std::vector<Group> group_by_tree(const std::vector<PlacedNic>& nics, const Group& order, size_t most) {
  // Loading the tree reads much of sysfs, which is wasted if no two NICs could be joined.
  const bool may_join = most > 1 && nics.size() > 1 && !nics[order[1]].bus_id.empty();
  const Tree tree = may_join ? load_tree() : Tree(nullptr, hwloc_topology_destroy);
  if (may_join && !tree)
    log::warn("hwloc cannot read the PCI tree, so each NIC is a device of its own; check /sys and HWLOC_XMLFILE");
  auto gpus = tree ? count_gpus(tree.get()) : std::map<hwloc_obj_t, size_t>();
  const bool join = !gpus.empty() && gpus[hwloc_get_root_obj(tree.get())] < nics.size();

  std::vector<Group> devices;
  std::map<hwloc_obj_t, Group> nearest;
  for (const size_t nic : order) {
    auto* place = join ? hwloc_get_pcidev_by_busidstring(tree.get(), nics[nic].bus_id.c_str()) : nullptr;
    while (place != nullptr && !gpus.contains(place)) place = place->parent;
    (place != nullptr ? nearest[place] : devices.emplace_back()).push_back(nic);
  }
  for (const auto& [place, near] : nearest) share_out(near, gpus[place], most, nics, devices);
  return devices;
}

}  // namespace

std::vector<std::vector<size_t>> group_nics(const std::vector<PlacedNic>& nics, size_t most) {
  // Lengths come first, so that cxi2 is before cxi10.
  const auto key = [&](size_t index) {
    const PlacedNic& nic = nics[index];
    return std::tuple(nic.bus_id.empty(), nic.bus_id.size(), lower_case(nic.bus_id), nic.name.size(), nic.name, index);
  };
  Group order(nics.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, key);
  auto devices = group_by_tree(nics, order, most);
  std::ranges::sort(devices, {}, [&](const Group& device) { return key(std::ranges::min(device, {}, key)); });
  return devices;
}

std::string pci_path_of(const std::string& bus_id, const std::filesystem::path& root) {
  if (bus_id.empty()) return "";
  std::error_code absent;
  return std::filesystem::canonical(root / "sys/bus/pci/devices" / lower_case(bus_id), absent);
}

int function_of(const std::string& name, const std::filesystem::path& root) {
  std::string guid;
  std::ifstream(root / "sys/class/infiniband" / name / "node_guid") >> guid;
  int function = 0;
  if (guid.size() >= 2) std::from_chars(&guid[guid.size() - 2], guid.data() + guid.size(), function, 16);
  return function;
}

}  // namespace braid::host
