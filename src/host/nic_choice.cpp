#include "host/nic_choice.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "host/machine.h"

namespace braid::host {
namespace {

std::string names_of(const std::vector<Nic>& nics) {
  std::string names;
  for (const Nic& nic : nics) names += (names.empty() ? "" : ", ") + nic.name;
  return names;
}

NicGroups named_devices(const std::vector<Nic>& present, const std::string& setting) {
  NicGroups devices;
  std::set<std::string> seen;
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
    }
    if (members.size() > kMaxNics)
      throw Error(Fault::usage, "BRAID_NICS joins {} NICs into one device; join at most {}", members.size(), kMaxNics);
  }
  return devices;
}

bool interface_matches(const std::string& name, const std::string& pattern, bool exact) {
  return exact ? name == pattern : name.starts_with(pattern);
}

/// A NIC's name has its port only if its device has several. A pattern may go on with a rail and a plane.
bool port_matches(const std::string& name, const std::string& pattern, bool exact) {
  const std::vector<std::string> have = split(name + ":1", ':');
  const std::vector<std::string> want = split(pattern + ":", ':');
  return interface_matches(have[0], want[0], exact) && (want[1].empty() || want[1] == "-1" || want[1] == have[1]);
}

/// One device for each NIC that passes a filter in NCCL's syntax.
NicGroups filtered_devices(const std::vector<Nic>& present, std::string_view filter,
                           decltype(interface_matches) matches = interface_matches) {
  const bool exclude = filter.starts_with('^');
  if (exclude) filter.remove_prefix(1);
  const bool exact = filter.starts_with('=');
  if (exact) filter.remove_prefix(1);
  const std::vector<std::string> patterns = split(filter, ',');
  NicGroups devices;
  for (const Nic& nic : present) {
    const bool listed = std::ranges::any_of(
        patterns, [&](const std::string& pattern) { return !pattern.empty() && matches(nic.name, pattern, exact); });
    if (listed != exclude) devices.push_back({nic});
  }
  return devices;
}

}  // namespace

NicGroups choose_nics(const std::vector<Nic>& present, const Settings& settings) {
  if (!settings.nics.empty()) return named_devices(present, settings.nics);
  if (!settings.socket_ifname.empty()) {
    NicGroups devices = filtered_devices(present, settings.socket_ifname);
    if (devices.empty())
      throw Error(Fault::usage,
                  "NCCL_SOCKET_IFNAME={:.80} selects none of the usable NICs of {}, which are {}; correct it",
                  settings.socket_ifname, host_name(), names_of(present));
    return devices;
  }
  // The order in which NCCL's own sockets fall back.
  for (const char* filter : {"ib", "^docker,lo,virbr", "docker", "lo"})
    if (NicGroups devices = filtered_devices(present, filter); !devices.empty()) return devices;
  return filtered_devices(present, "virbr");
}

NicGroups choose_ports(const std::vector<Nic>& present, const Settings& settings, std::vector<std::string>& warnings) {
  if (!settings.nics.empty()) return named_devices(present, settings.nics);
  const std::string filter = settings.ib_hca.empty() ? "^" : settings.ib_hca;
  NicGroups devices = filtered_devices(present, filter, port_matches);
  if (devices.empty())
    throw Error(Fault::usage, "NCCL_IB_HCA={:.80} selects none of the usable NICs of {}, which are {}; correct it",
                filter, host_name(), names_of(present));

  // `mlx5_1` is a prefix of `mlx5_10`, which surprises whoever took it for a name.
  const size_t start = filter.starts_with('^') ? 1 : 0;
  const std::vector<std::string> patterns = split(filter.substr(start), ',');
  const bool all_names = std::ranges::all_of(patterns, [&](const std::string& pattern) {
    return std::ranges::any_of(present, [&](const Nic& nic) { return port_matches(nic.name, pattern, true); });
  });
  const std::string exact = std::string(filter).insert(start, "=");
  if (all_names && filtered_devices(present, exact, port_matches).size() != devices.size())
    warnings.push_back(
        formatted("NCCL_IB_HCA={:.80} lists prefixes, which match further NICs of {}; for exact names "
                  "write NCCL_IB_HCA={:.80}",
                  filter, host_name(), exact));
  return devices;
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
      cards[card] = joined.size();
      joined.emplace_back();
    }
    joined[cards[card]].push_back(single.front());
  }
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
