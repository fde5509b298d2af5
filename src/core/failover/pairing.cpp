#include "core/failover/pairing.h"

#include <algorithm>

namespace braid {
namespace {

template <class Reaches>
std::vector<NicPair> candidates(const std::vector<Nic>& local, const std::vector<Nic>& remote, Reaches reaches) {
  std::vector<NicPair> pairs;
  for (size_t i = 0; i < local.size(); ++i)
    for (size_t j = 0; j < remote.size(); ++j)
      if (is_ipv4(local[i].ip) == is_ipv4(remote[j].ip) && reaches(local[i], remote[j])) pairs.push_back({i, j});
  return pairs;
}

bool neighbours(const Nic& a, const Nic& b) { return same_subnet(a.ip, b.ip, std::max(a.prefix, b.prefix)); }

/// A run of an identity's NICs.
struct Group {
  size_t first;
  std::vector<Nic> nics;

  static Group own(const Identity& who) { return {0, {who.own_nics().begin(), who.own_nics().end()}}; }
  static Group standbys(const Identity& who) {
    const size_t first = who.own_nics().size();
    return {first, {who.nics.begin() + static_cast<ptrdiff_t>(first), who.nics.end()}};
  }
};

}  // namespace

std::vector<NicPair> pair_nics(const std::vector<Nic>& local, const std::vector<Nic>& remote) {
  // An address that two hosts both have is a bridge's, and leads to neither.
  const bool one_host = !local.empty() && !remote.empty() && local[0].ip == remote[0].ip;
  auto open = candidates(local, remote,
                         [&](const Nic& a, const Nic& b) { return neighbours(a, b) && (one_host || a.ip != b.ip); });
  if (open.empty()) open = candidates(local, remote, [](const Nic&, const Nic&) { return true; });

  std::vector<NicPair> pairs;
  std::vector<size_t> local_uses(local.size());
  std::vector<size_t> remote_uses(remote.size());
  while (!open.empty()) {
    const NicPair pair =
        std::ranges::min(open, {}, [&](const NicPair& p) { return local_uses[p.local] + remote_uses[p.remote]; });
    pairs.push_back(pair);
    ++local_uses[pair.local];
    ++remote_uses[pair.remote];
    std::erase_if(open, [&](const NicPair& p) { return local_uses[p.local] > 0 && remote_uses[p.remote] > 0; });
  }
  return pairs;
}

RailPlan plan_rails(const Identity& local, const Identity& remote) {
  RailPlan plan{pair_nics(Group::own(local).nics, Group::own(remote).nics)};
  plan.own = plan.pairs.size();
  if (plan.pairs.empty()) return plan;
  const Nic& first_here = local.nics[plan.pairs[0].local];
  const Nic& first_there = remote.nics[plan.pairs[0].remote];
  if (first_here.ip == first_there.ip) return plan;

  const bool routed = !neighbours(first_here, first_there);
  const auto offer = [&](NicPair pair) {
    const Nic& a = local.nics[pair.local];
    const Nic& b = remote.nics[pair.remote];
    if (a.ip != b.ip && is_ipv4(a.ip) == is_ipv4(b.ip) && (routed || neighbours(a, b)) &&
        std::ranges::count(plan.pairs, pair) == 0)
      plan.pairs.push_back(pair);
  };
  const auto add = [&](const Group& here, const Group& there) {
    for (const NicPair pair : pair_nics(here.nics, there.nics))
      offer({here.first + pair.local, there.first + pair.remote});
  };
  // Each end may lose a different NIC.
  for (size_t i = 0; i < plan.own; ++i) offer({plan.pairs[i].local, plan.pairs[(i + 1) % plan.own].remote});
  // Either end's NIC may be the dead one, and on isolated subnets a standby reaches only the peer's standby.
  add(Group::standbys(local), Group::own(remote));
  add(Group::own(local), Group::standbys(remote));
  add(Group::standbys(local), Group::standbys(remote));
  static_assert(kMaxRails >= 6 * kMaxNics, "a pairing has fewer pairs than its two ends have NICs");
  return plan;
}

}  // namespace braid
