#include "cli/why/locate.h"

#include <algorithm>

namespace braid::cli::why {
namespace {

size_t other_end(const BadRail& rail, size_t nic) { return rail.from == nic ? rail.to : rail.from; }

/// Rails that hang together have one NIC at fault if it is on all of them, and is the only one or the only absent one.
void narrow(Location& group, const std::vector<BadRail>& rails, const std::vector<Standing>& standings) {
  std::vector<size_t> hubs;
  for (const size_t nic : {rails[group.rails.front()].from, rails[group.rails.front()].to}) {
    const auto touches = [&](size_t rail) { return rails[rail].from == nic || rails[rail].to == nic; };
    if (standings[nic] != Standing::sound && std::ranges::all_of(group.rails, touches)) hubs.push_back(nic);
  }
  if (hubs.size() == 2) std::erase_if(hubs, [&](size_t nic) { return standings[nic] != Standing::absent; });
  if (hubs.size() == 1) group.nics = hubs;
}

}  // namespace

std::vector<Location> locate(const std::vector<BadRail>& rails, const std::vector<Standing>& standings) {
  std::vector<std::vector<size_t>> rails_of(standings.size());
  for (size_t rail = 0; rail < rails.size(); ++rail) {
    rails_of[rails[rail].from].push_back(rail);
    rails_of[rails[rail].to].push_back(rail);
  }

  // A NIC between two dead ones reaches nobody either, but it has not failed a sound one.
  std::vector<Location> found;
  std::vector<bool> explained(rails.size());
  for (size_t nic = 0; nic < standings.size(); ++nic) {
    const auto leads_to_sound = [&](size_t rail) { return standings[other_end(rails[rail], nic)] == Standing::sound; };
    if (standings[nic] == Standing::sound || rails_of[nic].empty() ||
        (standings[nic] != Standing::broken && std::ranges::none_of(rails_of[nic], leads_to_sound)))
      continue;
    found.push_back({{nic}, rails_of[nic]});
    for (const size_t rail : rails_of[nic]) explained[rail] = true;
  }

  std::vector<bool> grouped(standings.size());
  for (size_t first = 0; first < rails.size(); ++first) {
    if (explained[first]) continue;
    Location group{{rails[first].from}};
    grouped[rails[first].from] = true;
    for (size_t next = 0; next < group.nics.size(); ++next) {
      const size_t nic = group.nics[next];
      for (const size_t rail : rails_of[nic]) {
        if (explained[rail]) continue;
        explained[rail] = true;
        group.rails.push_back(rail);
        const size_t other = other_end(rails[rail], nic);
        if (!grouped[other]) group.nics.push_back(other);
        grouped[other] = true;
      }
    }
    narrow(group, rails, standings);
    found.push_back(std::move(group));
  }
  return found;
}

}  // namespace braid::cli::why
