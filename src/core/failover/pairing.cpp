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

/// Some of an identity's NICs.
struct Group {
  std::vector<size_t> indices;
  std::vector<Nic> nics;
};

/// One end's NICs, less those that cannot lead to the other.
struct End {
  End(const Identity& who, const std::vector<Nic>& excluded) {
    for (size_t i = 0; i < who.nics.size(); ++i) {
      if (std::ranges::count(excluded, who.nics[i].ip, &Nic::ip) > 0) continue;
      for (Group* group : {&all, i < who.own_nics().size() ? &own : &standbys}) {
        group->indices.push_back(i);
        group->nics.push_back(who.nics[i]);
      }
    }
    if (own.nics.empty()) std::swap(own, standbys);
  }

  Group all;
  Group own;
  Group standbys;
};

// An address that two hosts both have is a bridge's, and leads to neither.
std::pair<End, End> ends_of(const Identity& local, const Identity& remote) {
  std::pair<End, End> ends{{local, remote.nics}, {remote, local.nics}};
  const bool one_host = ends.first.all.nics.empty() || ends.second.all.nics.empty();
  return one_host || !local.interfaces.empty() ? std::pair<End, End>{{local, {}}, {remote, {}}} : ends;
}

std::vector<NicPair> pair_groups(const Group& here, const Group& there) {
  std::vector<NicPair> pairs = pair_nics(here.nics, there.nics);
  for (NicPair& pair : pairs) pair = {here.indices[pair.local], there.indices[pair.remote]};
  return pairs;
}

}  // namespace

bool neighbours(const Nic& a, const Nic& b) { return same_subnet(a.ip, b.ip, std::max(a.prefix, b.prefix)); }

bool by_overlay(const Nic& a, const Nic& b) { return a.kind == Nic::Kind::overlay || b.kind == Nic::Kind::overlay; }

int megabits_of(const Nic& a, const Nic& b) { return by_overlay(a, b) ? 0 : std::min(a.megabits, b.megabits); }

std::vector<NicPair> pair_nics(const std::vector<Nic>& local, const std::vector<Nic>& remote) {
  auto open = candidates(local, remote, neighbours);
  // A tunnel makes neighbours of any hosts, and must not hide the network under it.
  if (!open.empty() &&
      std::ranges::all_of(open, [&](NicPair p) { return by_overlay(local[p.local], remote[p.remote]); }))
    open = candidates(local, remote, [](const Nic& a, const Nic& b) { return neighbours(a, b) || !by_overlay(a, b); });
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
  const std::pair<End, End> ends = ends_of(local, remote);
  const End& here = ends.first;
  const End& there = ends.second;
  RailPlan plan{pair_groups(here.own, there.own)};
  if (plan.pairs.empty()) plan.pairs = pair_groups(here.all, there.all);
  plan.own = plan.likely = plan.pairs.size();
  if (plan.pairs.empty()) return plan;
  const Nic& first_here = local.nics[plan.pairs[0].local];
  const Nic& first_there = remote.nics[plan.pairs[0].remote];
  const bool one_nic = first_here.ip == first_there.ip;
  if (one_nic && !first_here.unplugged) return plan;

  bool routed = !neighbours(first_here, first_there);
  const auto offer = [&](NicPair pair) {
    const Nic& a = local.nics[pair.local];
    const Nic& b = remote.nics[pair.remote];
    if (a.ip == b.ip && !one_nic) return;
    if (is_ipv4(a.ip) == is_ipv4(b.ip) && (routed || neighbours(a, b)) && std::ranges::count(plan.pairs, pair) == 0)
      plan.pairs.push_back(pair);
  };
  // Each end may lose a different NIC.
  for (size_t i = 0; i < plan.own; ++i) offer({plan.pairs[i].local, plan.pairs[(i + 1) % plan.own].remote});
  // Either end's NIC may be the dead one, and on isolated subnets a standby reaches only the peer's standby.
  std::ranges::for_each(pair_groups(here.standbys, there.own), offer);
  std::ranges::for_each(pair_groups(here.own, there.standbys), offer);
  std::ranges::for_each(pair_groups(here.standbys, there.standbys), offer);
  plan.likely = plan.pairs.size();

  static_assert(kMaxRails >= kMaxNics * kMaxNics);
  routed = true;
  for (const size_t a : here.all.indices)
    for (const size_t b : there.all.indices) offer({a, b});
  return plan;
}

}  // namespace braid
