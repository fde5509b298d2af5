#include "host/nic_choice.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "host/machine.h"

namespace braid::host {
namespace {

std::string names_of(const std::vector<Nic>& nics) {
  std::string names;
  for (const Nic& nic : nics)
    if (!nic.unplugged) names += (names.empty() ? "" : ", ") + nic.name;
  return names;
}

NicGroups named_devices(const std::vector<Nic>& present, const std::string& setting) {
  NicGroups devices;
  std::set<std::string> seen;
  bool plugged = false;
  for (const std::string& device : split(setting, ',')) {
    auto& members = devices.emplace_back();
    for (const std::string& name : split(device, '+')) {
      const auto nic = std::ranges::find(present, name, &Nic::name);
      if (nic == present.end())
        throw Error(Fault::usage,
                    "BRAID_NICS names {:?}, but the usable NICs of {} are {}; correct it or bring that one up",
                    name.substr(0, 80), host_name(), names_of(present));
      if (!seen.insert(name).second) throw Error(Fault::usage, "BRAID_NICS names {} twice; name each NIC once", name);
      members.push_back(*nic);
      plugged |= !nic->unplugged;
    }
    if (members.size() > kMaxNics)
      throw Error(Fault::usage, "BRAID_NICS joins {} NICs into one device; join at most {}", members.size(), kMaxNics);
  }
  if (!plugged)
    throw Error(Fault::usage,
                "BRAID_NICS names {:.80}, but the usable NICs of {} are {}; correct it or check the cables", setting,
                host_name(), names_of(present));
  return devices;
}

/// A list in NCCL's syntax, of `name:port:rail:plane` with all but the name optional.
struct Filter {
  struct Entry {
    std::string name;
    int port;
    Labels labels;
  };

  explicit Filter(std::string_view text) : exclude(text.starts_with('^')) {
    if (exclude) text.remove_prefix(1);
    exact = text.starts_with('=');
    for (const std::string& entry : split(text.substr(exact ? 1 : 0), ',')) {
      const std::vector<std::string> fields = split(entry + ":::", ':');
      const auto number = [&](size_t at) { return parse_all<int16_t>(fields[at]).value_or(BRAID_NET_UNSET); };
      if (!fields[0].empty()) entries.push_back({fields[0], number(1), {number(2), number(3)}});
    }
  }

  bool names_interface(const Entry& entry, const std::string& name) const {
    return exact ? name == entry.name : name.starts_with(entry.name);
  }
  /// A NIC's name has its port only if its device has several.
  bool names_port(const Entry& entry, const std::string& name) const {
    std::vector<std::string> parts = split(name + ":1", ':');
    if (parts[0].ends_with(kDirectSuffix)) parts[0].resize(parts[0].size() - kDirectSuffix.size());
    return names_interface(entry, parts[0]) &&
           (entry.port == BRAID_NET_UNSET || std::to_string(entry.port) == parts[1]);
  }

  /// One device for each NIC that passes.
  NicGroups apply(const std::vector<Nic>& present, decltype(&Filter::names_port) names) const {
    NicGroups devices;
    for (const Nic& nic : present) {
      const bool listed =
          std::ranges::any_of(entries, [&](const Entry& entry) { return (this->*names)(entry, nic.name); });
      if (entries.empty() || listed != exclude) devices.push_back({nic});
    }
    return devices;
  }

  bool exclude;
  bool exact;
  std::vector<Entry> entries;
};

/// The order in which NCCL's own sockets fall back.
constexpr std::array kUsualFilters{"ib", "^docker,lo,virbr", "docker", "lo", "virbr"};

/// Empty unless one of them has a link.
NicGroups filtered_devices(const std::vector<Nic>& present, std::string_view filter, bool link_local) {
  NicGroups devices = Filter(filter).apply(present, &Filter::names_interface);
  std::erase_if(devices, [&](const std::vector<Nic>& single) {
    const Nic& nic = single.front();
    return is_link_local(nic.ip) != link_local || (nic.unplugged && (link_local || nic.kind == Nic::Kind::overlay));
  });
  std::ranges::stable_sort(devices, {}, [](const std::vector<Nic>& single) {
    return std::pair(single.front().unplugged, single.front().kind == Nic::Kind::overlay);
  });
  return devices.empty() || devices.front().front().unplugged ? NicGroups() : devices;
}

}  // namespace

NicGroups choose_nics(const std::vector<Nic>& present, const Settings& settings) {
  if (!settings.nics.empty()) return named_devices(present, settings.nics);
  if (!settings.socket_ifname.empty()) {
    for (const bool link_local : {false, true})
      if (NicGroups devices = filtered_devices(present, settings.socket_ifname, link_local); !devices.empty())
        return devices;
    // NCCL's own bootstrap fails too, unless the filter is aws-ofi-nccl's.
    if (!settings.socket_ifname_by_alias)
      throw Error(Fault::usage,
                  "NCCL_SOCKET_IFNAME={:.80} selects none of the usable NICs of {}, which are {}; correct it",
                  settings.socket_ifname, host_name(), names_of(present));
  }
  // Many interfaces have a link-local address and are meant for nothing, so those come only before the last resorts.
  for (const char* filter : kUsualFilters) {
    if (NicGroups devices = filtered_devices(present, filter, false); !devices.empty()) return devices;
    if (filter != kUsualFilters[1]) continue;
    if (NicGroups devices = filtered_devices(present, "^docker,lo,virbr,veth", true); !devices.empty()) return devices;
  }
  return {};
}

std::optional<Nic> bootstrap_interface(const std::vector<Nic>& present, const Settings& settings) {
  const bool given = !settings.socket_ifname.empty() && !settings.socket_ifname_by_alias;
  for (const char* usual : kUsualFilters)
    for (const std::vector<Nic>& single :
         Filter(given ? settings.socket_ifname : usual).apply(present, &Filter::names_interface))
      if (!single.front().unplugged) return single.front();
  return {};
}

NicGroups choose_ports(const std::vector<Nic>& present, const Settings& settings, std::vector<std::string>& warnings) {
  if (!settings.nics.empty()) return named_devices(present, settings.nics);
  const Filter filter(settings.ib_hca);
  NicGroups devices = filter.apply(present, &Filter::names_port);
  if (devices.empty())
    throw Error(Fault::usage, "NCCL_IB_HCA={:.80} selects none of the usable NICs of {}, which are {}; correct it",
                settings.ib_hca, host_name(), names_of(present));

  // `mlx5_1` is a prefix of `mlx5_10`, which surprises whoever took it for a name.
  Filter exact = filter;
  exact.exact = true;
  const bool all_names = std::ranges::all_of(exact.entries, [&](const Filter::Entry& entry) {
    return std::ranges::any_of(present, [&](const Nic& nic) { return exact.names_port(entry, nic.name); });
  });
  if (all_names && exact.apply(present, &Filter::names_port).size() != devices.size())
    warnings.push_back(
        formatted("NCCL_IB_HCA={:.80} lists prefixes, which match further NICs of {}; for exact names "
                  "write NCCL_IB_HCA={:.80}",
                  settings.ib_hca, host_name(), std::string(settings.ib_hca).insert(filter.exclude ? 1 : 0, "=")));
  return devices;
}

std::vector<Nic> expected_ports(std::vector<Nic> unplugged, const Settings& settings) {
  const Filter filter(settings.ib_hca);
  Filter exact = filter;
  exact.exact = true;
  const auto passes = [](const Filter& by, const Nic& nic) { return !by.apply({nic}, &Filter::names_port).empty(); };
  std::erase_if(unplugged, [&](const Nic& nic) {
    const bool named = !filter.exclude && !filter.entries.empty() && passes(exact, nic);
    return !named && (is_link_local(nic.ip) || !passes(filter, nic));
  });
  return unplugged;
}

// As in NCCL, joined NICs keep only a rail that they share, and get a plane of their own: a bit for each of theirs.
Labels labels_of(const std::vector<Nic>& device, const Settings& settings) {
  constexpr int kJoinedBit = 14;
  const Filter filter(settings.ib_hca);
  std::set<int16_t> planes{BRAID_NET_UNSET};
  for (const Filter::Entry& entry : filter.entries) planes.insert(entry.labels.plane);
  Labels all;
  int plane_bits = 1 << kJoinedBit;
  for (const Nic& nic : device) {
    const auto entry = std::ranges::find_if(
        filter.entries, [&](const Filter::Entry& each) { return filter.names_port(each, nic.name); });
    const Labels own = entry != filter.entries.end() && !filter.exclude ? entry->labels : Labels();
    if (&nic == &device.front()) all = own;
    if (own.rail != all.rail) all.rail = BRAID_NET_UNSET;
    plane_bits |= 1 << std::distance(planes.begin(), planes.find(own.plane)) % kJoinedBit;
  }
  if (device.size() > 1 && planes.size() > 1) all.plane = static_cast<int16_t>(plane_bits);
  return all;
}

bool names_any(const std::vector<Nic>& present, const Settings& settings) {
  for (const std::string& device : split(settings.nics, ','))
    for (const std::string& name : split(device, '+'))
      if (std::ranges::count(present, name, &Nic::name) > 0) return true;
  return settings.nics.empty();
}

NicGroups join_cards(const NicGroups& singles, const std::function<std::string(const Nic&)>& pci_path_of) {
  NicGroups joined;
  std::map<std::string, size_t> cards;
  for (const std::vector<Nic>& single : singles) {
    const std::string path = pci_path_of(single.front());
    const std::string card = single.front().name == "lo" ? "lo" : path.substr(0, path.rfind('.'));
    if (!cards.contains(card) || joined[cards[card]].size() == kMaxNics) {
      if (single.front().unplugged) continue;
      cards[card] = joined.size();
      joined.emplace_back();
    }
    joined[cards[card]].push_back(single.front());
  }
  // Both ends of a routed network pair their NICs in order, whichever cables are in.
  for (std::vector<Nic>& nics : joined)
    if (std::ranges::any_of(nics, &Nic::unplugged))
      std::ranges::sort(nics, {}, [](const Nic& nic) { return std::pair(nic.kind == Nic::Kind::overlay, nic.name); });
  return joined;
}

std::vector<Nic> choose_standbys(const std::vector<Nic>& all, const std::vector<Nic>& own, size_t most_nics) {
  const auto start = static_cast<size_t>(std::ranges::find(all, own.front().name, &Nic::name) - all.begin());
  std::vector<Nic> standbys;
  for (size_t i = 0; i < all.size() && own.size() + standbys.size() < most_nics; ++i) {
    const Nic& nic = all[(start + i) % all.size()];
    if (std::ranges::count(own, nic.name, &Nic::name) == 0) standbys.push_back(nic);
  }
  return standbys;
}

}  // namespace braid::host
