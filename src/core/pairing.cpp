#include "core/pairing.h"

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

}  // namespace

std::vector<NicPair> pair_nics(const std::vector<Nic>& local, const std::vector<Nic>& remote) {
  auto open = candidates(
      local, remote, [](const Nic& a, const Nic& b) { return same_subnet(a.ip, b.ip, std::max(a.prefix, b.prefix)); });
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

}  // namespace braid
