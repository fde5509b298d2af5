#include "tuner/builtin.h"

#include <algorithm>

#include "tuner/rule.h"

namespace braid::tuner {
namespace {

constexpr size_t kKiB = 1 << 10;
/// LL sends twice the bytes, and saves a fence on the GPU at each step. A ring has many steps in a row to save it on.
constexpr size_t kMostLlInRing = 16 * kKiB;
constexpr size_t kMostLl = 8 * kKiB;
/// About what the wire moves in the time of one hop. With less than this for each host, hops count more than bytes.
constexpr size_t kHopBytes = 64 * kKiB;
/// The least that is worth a channel of its own. The more hosts, the more often each extra message is paid for.
constexpr size_t kChannelBytesForEachHost = 32 * kKiB;
constexpr size_t kMostChannelBytes = 256 * kKiB;
/// NCCL has fewer than this.
constexpr size_t kManyChannels = 64;

bool is_chain(int collective) { return collective == kBroadcast || collective == kReduce; }

}  // namespace

size_t Builtin::step_bytes(int collective, int algorithm, size_t bytes) const {
  return algorithm == kRing && !is_chain(collective) ? bytes / ranks_ : bytes;
}

int Builtin::favourite(int collective, size_t bytes) const {
  if (is_chain(collective) || bytes > kHopBytes * nodes_) return kAny;
  // A ring's pieces are small enough for LL, which makes up for a few more hops. PAT has no LL at all.
  if (collective == kAllReduce) {
    if (nodes_ > 4 || (nodes_ > 2 && bytes <= kMostLl / 2)) return kTree;
    return ranks_ == nodes_ ? kRing : kAny;
  }
  if (ranks_ > nodes_) return kAny;
  return nodes_ <= 2 || (nodes_ <= 8 && bytes <= kMostLlInRing) ? kRing : kPat;
}

int Builtin::channels(int collective, int algorithm, int protocol, size_t bytes) const {
  if (algorithm != kRing && algorithm != kTree && algorithm != kPat) return 0;
  // A tree needs two, as half the ranks are leaves in each.
  if (algorithm == kTree && protocol == kLl) return bytes <= kMostLl / 2 ? 1 : 2;
  size_t each = algorithm == kPat ? kMostChannelBytes : std::min(kChannelBytesForEachHost * nodes_, kMostChannelBytes);
  // In a chain no step waits for an answer, so smaller pieces pay.
  if (is_chain(collective)) each /= 4;
  const size_t least = protocol != kLl && (algorithm == kTree || is_chain(collective)) ? 2 : 1;
  const size_t count = std::max(step_bytes(collective, algorithm, bytes) / each, least);
  // From 2.29.2, NCCL asks about a group of broadcasts as an all-gather, and crashes if told of more channels than it
  // has.
  if (collective == kAllGather && count > 1) return 0;
  return count < kManyChannels ? static_cast<int>(count) : 0;
}

void Builtin::correct(int collective, size_t bytes, std::span<float> costs, int protocols) const {
  const int favoured = favourite(collective, bytes);
  const bool shuns_pat = nodes_ <= 2 && costs[kRing * protocols + kSimple] >= 0;
  const int algorithms = static_cast<int>(costs.size()) / protocols;
  for (const int algorithm : {kTree, kRing, kPat}) {
    if (algorithm >= algorithms) continue;
    const std::span row = costs.subspan(static_cast<size_t>(algorithm) * protocols, protocols);
    const size_t most_ll = algorithm == kRing && !is_chain(collective) ? kMostLlInRing : kMostLl;
    if (row[kLl] >= 0 && row[kSimple] >= 0)
      row[step_bytes(collective, algorithm, bytes) <= most_ll ? kSimple : kLl] = -1;
    if (algorithm == kPat && shuns_pat) std::ranges::fill(row, -1);
    if (algorithm != favoured) continue;
    // Scaling keeps the order among its protocols.
    for (float& cost : row) cost *= cost > 0 ? 1e-6F : 1;
  }
}

int Builtin::choose(int collective, size_t bytes, std::span<float> costs, int protocols) const {
  if (std::ranges::count(costs, 0.0F) == 0) correct(collective, bytes, costs, protocols);
  const auto best = std::ranges::min_element(costs, {}, [](float cost) { return std::pair(cost < 0, cost); });
  if (*best < 0 || !sets_channels_) return 0;
  const auto cell = static_cast<int>(best - costs.begin());
  return channels(collective, cell / protocols, cell % protocols, bytes);
}

}  // namespace braid::tuner
