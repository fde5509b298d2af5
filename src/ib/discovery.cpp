#include "ib/discovery.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <fstream>

#include "host/gpu.h"

namespace braid::ib {
namespace {

namespace fs = std::filesystem;

/// For a GID whose interface is out of sight, as in a container. The first is /24.
constexpr int kUsualIpv4Prefix = 120;
constexpr int kUsualPrefix = 64;

int prefix_of(const IpAddress& address) {
  for (const auto& [name, subnet, running] : interface_addresses())
    if (subnet.ip == address) return subnet.prefix;
  return is_ipv4(address) ? kUsualIpv4Prefix : kUsualPrefix;
}

std::optional<Gid> infiniband_gid(std::span<const Gid> table) {
  if (table.size() > 1 && table[1].index == 1 && floating_lid(table[1].address) != 0) return table[1];
  return table.empty() ? std::nullopt : std::optional(table[0]);
}

/// A distribution's own RDMA stack lists no clients in sysfs. AMD's driver becomes one if the kernel has this call.
bool amd_has_peer_memory(const fs::path& sysfs) {
  if (std::error_code ignored; !fs::exists(sysfs / "module/amdgpu", ignored)) return false;
  const host::Gpu* gpu = host::Gpu::find();
  if (gpu != nullptr && gpu->vendor() != host::Gpu::Vendor::amd) return false;
  std::ifstream symbols(sysfs.parent_path() / "proc/kallsyms");
  for (std::string address, kind, name; symbols >> address >> kind >> name; symbols.ignore(INT_MAX, '\n'))
    if (name == "ib_register_peer_memory_client" && (kind == "t" || kind == "T")) return true;
  return false;
}

bool has_peer_memory(const fs::path& sysfs) {
  constexpr std::array kModules{
      "module/nvidia_peermem",         "kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc",
      "kernel/mm/memory_peers/amdkfd", "kernel/memory_peers/amdkfd",    "memory_peers/amdkfd"};
  std::error_code ignored;
  return std::ranges::any_of(kModules,
                             [&](const char* module) { return fs::exists(sysfs / module / "version", ignored); }) ||
         amd_has_peer_memory(sysfs);
}

/// The functions of one card share its PCI link, which NCCL sees only if they have one path.
std::string card_path(const Adapter& adapter) {
  std::error_code ignored;
  const fs::path function = fs::canonical(adapter.sysfs() / "device", ignored);
  if (std::ranges::count(function.filename().string(), ':') != 2) return {};
  const fs::path first = fs::path(function).replace_extension("0");
  return fs::exists(first, ignored) ? first : function;
}

NicFacts facts_of(const Adapter& adapter, uint8_t port, bool direct) {
  return {.pci_path = direct ? adapter.direct_path() : card_path(adapter),
          .megabits = adapter.megabits(port),
          .guid = adapter.limits().sys_image_guid,
          .port = port,
          .dmabuf = adapter.takes_dmabuf(),
          .direct = direct};
}

}  // namespace

std::optional<VerbsNic::State> VerbsNic::state() const {
  const auto attributes = adapter.active_port(port);
  if (!attributes) return {};
  const auto same = [&](const Gid& other) { return other.address == gid.address && other.version2 == gid.version2; };
  if (const auto usual = adapter.read_gid(port, gid.index, nic.infiniband); usual && same(*usual))
    return State{*attributes, gid.index};
  const std::vector<Gid> table = adapter.read_gids(port, *attributes);
  const auto moved = std::ranges::find_if(table, same);
  return moved == table.end() ? std::nullopt : std::optional(State{*attributes, moved->index});
}

Discovery::Discovery(const BackendOptions& options, const Verbs& plain, const Dialect& dialect) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(plain.get_device_list(&count),
                                                                  plain.free_device_list);
  if (!list || count == 0)
    throw Error(Fault::system, "{} finds no device; check `ibv_devices`, the provider's library and /dev/infiniband",
                plain.name);

  for (ibv_device* device : std::span(list.get(), count)) {
    try {
      // EFA and iWARP devices are listed too.
      if (device->transport_type != IBV_TRANSPORT_IB)
        throw Error(Fault::system, "{} is not InfiniBand or RoCE", device->name);
      if (adapters.emplace_back(*device, options, plain, dialect).factory() != nullptr) continue;
      adapters.pop_back();
      left_out.push_back(formatted("{} lacks MRC", device->name));
    } catch (const Error& error) {
      left_out.emplace_back(error.what());
    }
  }
  const size_t unusable_devices = left_out.size();
  const GidWishes wishes(options.settings);
  add_ports(wishes, options.settings, dialect.mrc);
  // A job on one host would start with these settings, and NCCL itself takes the range and family only as advice.
  if (nics.empty() && !wishes.given().empty()) {
    left_out.resize(unusable_devices);
    unplugged.clear();
    add_ports(GidWishes(Settings{}), options.settings, dialect.mrc);
    warnings.push_back(formatted("{} fits no port of {}, and counts as unset; correct it by `ibv_devinfo -v`",
                                 wishes.given(), options.host));
  }
  // A RoCE port with no address is seldom part of the fabric, but may be all that there is.
  const auto bare = [](const VerbsNic& each) { return !each.nic.infiniband && is_link_local(each.gid.address); };
  if ((!options.settings.ib_gid_index || !warnings.empty()) && !std::ranges::all_of(nics, bare)) {
    for (const VerbsNic& each : nics)
      if (bare(each)) left_out.push_back(each.nic.name + " has no IP address");
    nics.remove_if(bare);
    unplugged.remove_if(bare);
  }
  adapters.remove_if([&](const Adapter& adapter) {
    const auto is_its = [&](const VerbsNic& each) { return &each.adapter == &adapter; };
    return std::ranges::none_of(nics, is_its) && std::ranges::none_of(unplugged, is_its);
  });
  if (nics.empty())
    throw Error(Fault::system, "there is no usable port of {}: {}; check `ibv_devinfo -v`", options.host,
                fmt::join(left_out, ", "));

  const auto place = [](const VerbsNic& each) {
    return std::pair(fs::path(each.facts.pci_path).filename(), each.nic.name);
  };
  nics.sort([&](const VerbsNic& a, const VerbsNic& b) { return place(a) < place(b); });
  // NCCL tells the ports of one card apart by this number.
  std::map<uint64_t, int> ports;
  std::map<std::pair<const Adapter*, uint8_t>, int> numbers;
  const bool peer_memory = has_peer_memory(sysfs_root(adapters.front()));
  for (std::list<VerbsNic>* some : {&nics, &unplugged}) {
    for (VerbsNic& each : *some) {
      int& number = numbers[{&each.adapter, each.port}];
      if (number == 0) number = ++ports[each.facts.guid];
      each.facts.port = number;
      each.facts.peer_memory = peer_memory;
    }
  }
  check(options.settings);
}

void Discovery::add_ports(const GidWishes& wishes, const Settings& settings, bool mrc) {
  for (Adapter& adapter : adapters)
    for (int port = 1; port <= adapter.limits().phys_port_cnt; ++port) add_port(adapter, port, wishes, settings, mrc);
}

void Discovery::add_port(Adapter& adapter, uint8_t port, const GidWishes& wishes, const Settings& settings, bool mrc) {
  const std::string number = adapter.limits().phys_port_cnt > 1 ? formatted(":{}", port) : "";
  const std::string name = adapter.name() + number;
  const auto attributes = adapter.query_port(port);
  const bool down = !attributes || attributes->state != IBV_PORT_ACTIVE;
  if (down) left_out.push_back(name + " is down");
  if (!attributes) return;
  const bool infiniband = attributes->link_layer != IBV_LINK_LAYER_ETHERNET;
  // Most ports with no link are never meant to have one, and their devices are not kept open. See expected_ports.
  if (down && infiniband && (mrc || (settings.nics.empty() && settings.ib_hca.empty()))) return;
  if (infiniband && mrc) return left_out.push_back(name + " is not on Ethernet");
  const std::vector<Gid> table = adapter.read_gids(port, *attributes);
  const std::optional<Gid> gid = infiniband ? infiniband_gid(table) : wishes.choose(table);
  if (!gid && down) return;
  if (!gid) return left_out.push_back(name + (table.empty() ? " has no GID" : " has no GID for " + wishes.given()));
  const auto add = [&](const std::string& called, bool direct) {
    const Nic nic{.name = called,
                  .ip = gid->address,
                  .prefix = prefix_of(gid->address),
                  .infiniband = infiniband,
                  .unplugged = down,
                  .mtu = infiniband ? 0 : 128U << attributes->active_mtu};
    (down ? unplugged : nics).emplace_back(adapter, port, *gid, nic, facts_of(adapter, port, direct));
  };
  const bool both_links = *settings.ib_data_direct == 2;
  const bool direct = !adapter.direct_path().empty();
  add(name, direct && !both_links);
  if (direct && both_links) add(formatted("{}{}{}", adapter.name(), kDirectSuffix, number), true);
}

void Discovery::check(const Settings& settings) {
  for (const VerbsNic& each : nics) {
    const auto port = each.adapter.active_port(each.port);
    if (port && settings.chunk_bytes > port->max_msg_sz)
      throw Error(Fault::usage, "BRAID_CHUNK_SIZE is above the {} bytes that {} can send at once; lower it",
                  port->max_msg_sz, each.nic.name);
  }
  const auto has_key = [&](const VerbsNic& each) {
    const auto port = each.adapter.active_port(each.port);
    return !port || *settings.ib_pkey < port->pkey_tbl_len;
  };
  if (*settings.ib_pkey != 0 && std::ranges::none_of(nics, has_key))
    warnings.push_back(
        formatted("NCCL_IB_PKEY={} is beyond the table of every port, so no other host can be reached; give "
                  "the key's index, not its value",
                  *settings.ib_pkey));
}

}  // namespace braid::ib
