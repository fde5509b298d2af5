#include "standin/null_verbs/wire.h"

#include <algorithm>
#include <cmath>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace null_verbs {
namespace {

constexpr size_t kFirstUplink = size_t{2} * kMostNics;
/// A single packet waits for no other flow.
constexpr size_t kPacketBytes = 1024;

}  // namespace

Wire::Wire(uint64_t seed, double slow_share) : seed_(seed) {
  speeds_.fill(kBytesPerNanosecond);
  speeds_[kFirstUplink] = speeds_[kFirstUplink + 1] = slow_share * kBytesPerNanosecond;
}

size_t Wire::uplink_of(const Route& route) const {
  return XXH3_64bits_withSeed(&route, sizeof route, seed_) % kUplinks;
}

void Wire::send(uint32_t flow, const Route& route, size_t bytes, Action land) {
  Flow& own = flows_[flow];
  if (own.writes.empty() && bytes <= kPacketBytes) return delay(std::move(land));
  own.links = {2 * route.from, 2 * route.to + 1};
  if (route.from % 2 != route.to % 2) own.links.push_back(kFirstUplink + 2 * uplink_of(route) + route.from % 2);
  if (own.writes.empty()) busy_.push_back(&own);
  own.writes.push_back({static_cast<double>(bytes) + kRequestTime.count() * kBytesPerNanosecond, std::move(land)});
  shared_ = false;
}

// The link with the least for each of its flows fixes their rates, and the others share what is left.
void Wire::share_links() {
  std::array<double, kLinks> left = speeds_;
  std::array<int, kLinks> users{};
  for (Flow* flow : busy_) {
    flow->rate = 0;
    for (const size_t link : flow->links) ++users[link];
  }
  for (size_t unrated = busy_.size(); unrated > 0;) {
    size_t narrowest = 0;
    double share = HUGE_VAL;
    for (size_t link = 0; link < kLinks; ++link) {
      if (users[link] == 0 || left[link] >= share * users[link]) continue;
      narrowest = link;
      share = left[link] / users[link];
    }
    for (Flow* flow : busy_) {
      if (flow->rate > 0 || std::ranges::count(flow->links, narrowest) == 0) continue;
      flow->rate = share;
      --unrated;
      for (const size_t link : flow->links) {
        left[link] -= share;
        --users[link];
      }
    }
  }
  shared_ = true;
}

void Wire::advance(Time until) {
  const auto time_left = [](const Flow* flow) { return Time(flow->writes.front().bytes / flow->rate); };
  for (;;) {
    if (!shared_) share_links();
    const auto first = std::ranges::min_element(busy_, {}, time_left);
    const Time left_at = first != busy_.end() ? now_ + time_left(*first) : Time::max();
    const Time due = !delayed_.empty() ? delayed_.front().due : Time::max();
    const Time next = std::max(now_, std::min({left_at, due, until}));
    for (Flow* flow : busy_) flow->writes.front().bytes -= flow->rate * (next - now_).count();
    now_ = next;
    if (due <= now_) {
      const Action action = std::move(delayed_.front().action);
      delayed_.pop_front();
      action();
    } else if (left_at <= now_) {
      std::deque<Write>& writes = (*first)->writes;
      delay(std::move(writes.front().land));
      writes.pop_front();
      shared_ = !writes.empty();
      if (writes.empty()) busy_.erase(first);
    } else {
      return;
    }
  }
}

}  // namespace null_verbs
