#include "standin/null_verbs/wire.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <cmath>
#include <span>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace null_verbs {
namespace {

constexpr size_t kFirstUplink = 2 * Wire::kPorts;
/// A single packet waits for no other flow.
constexpr size_t kPacketBytes = 1024;

}  // namespace

Wire::Wire(double bytes_per_nanosecond) : full_speed_(bytes_per_nanosecond) {
  speeds_.fill(full_speed_);
  speeds_.back() = HUGE_VAL;
}

void Wire::limit_uplinks(uint64_t seed, double slow_share) {
  seed_ = seed;
  slow_down(kPorts, slow_share);
}

void Wire::slow_down(size_t port, double share) {
  speeds_.at(2 * port) = speeds_.at(2 * port + 1) = share * full_speed_;
  shared_ = false;
}

uint64_t Wire::label_of(uint32_t flow_label, uint32_t queue_pair, uint32_t remote) {
  return flow_label != 0 ? ibv_flow_label_to_udp_sport(flow_label) : uint64_t{queue_pair} << 32 | remote;
}

size_t Wire::uplink_of(const Route& route) const {
  return XXH3_64bits_withSeed(&route, sizeof route, seed_.value_or(0)) % kUplinks;
}

void Wire::send(uint32_t flow, const Route& route, size_t bytes, Action land) {
  Flow& own = flows_[flow];
  if (own.writes.empty() && bytes <= kPacketBytes) return delay(std::move(land));
  const bool crosses = seed_ && route.from % 2 != route.to % 2;
  const Links links{static_cast<uint8_t>(2 * route.from), static_cast<uint8_t>(2 * route.to + 1),
                    static_cast<uint8_t>(crosses ? kFirstUplink + 2 * uplink_of(route) + route.from % 2 : kLinks - 1)};
  if (own.bundle == nullptr || own.bundle->links != links)
    own.bundle = &bundles_.try_emplace(links, Bundle{links}).first->second;
  own.writes.push_back({static_cast<double>(bytes) + kRequestTime.count() * full_speed_, std::move(land)});
  if (own.writes.size() > 1) return;
  start_write(own);
  shared_ = false;
}

void Wire::start_write(Flow& flow) {
  Bundle& bundle = *flow.bundle;
  if (bundle.flows.empty()) {
    bundle.served = 0;
    busy_.push_back(&bundle);
  }
  bundle.flows.emplace(bundle.served + flow.writes.front().bytes, &flow);
}

// The link with the least for each of its flows fixes their rates, and the others share what is left.
void Wire::share_links() {
  std::array<double, kLinks> left = speeds_;
  std::array<double, kLinks> users{};
  std::array<uint8_t, kLinks> used{};
  size_t used_count = 0;
  for (const Bundle* bundle : busy_) {
    for (const uint8_t link : bundle->links) {
      if (users[link] == 0) used[used_count++] = link;
      users[link] += static_cast<double>(bundle->flows.size());
    }
  }
  for (auto unrated = busy_.begin(); unrated != busy_.end();) {
    uint8_t narrowest = 0;
    double share = HUGE_VAL;
    for (const uint8_t link : std::span(used).first(used_count)) {
      if (users[link] == 0 || left[link] >= share * users[link]) continue;
      narrowest = link;
      share = left[link] / users[link];
    }
    for (auto each = unrated; each != busy_.end(); ++each) {
      Bundle& bundle = **each;
      if (std::ranges::count(bundle.links, narrowest) == 0) continue;
      bundle.rate = share;
      for (const uint8_t link : bundle.links) {
        left[link] -= share * static_cast<double>(bundle.flows.size());
        users[link] -= static_cast<double>(bundle.flows.size());
      }
      std::iter_swap(each, unrated++);
    }
  }
  shared_ = true;
}

void Wire::advance(Time until) {
  const auto time_left = [](const Bundle* bundle) {
    return Time((bundle->flows.begin()->first - bundle->served) / bundle->rate);
  };
  for (;;) {
    if (!shared_) share_links();
    const auto first = std::ranges::min_element(busy_, {}, time_left);
    const Time left_at = first != busy_.end() ? now_ + time_left(*first) : Time::max();
    const Time due = !delayed_.empty() ? delayed_.front().due : Time::max();
    const Time next = std::max(now_, std::min({left_at, due, until}));
    for (Bundle* bundle : busy_) bundle->served += bundle->rate * (next - now_).count();
    now_ = next;
    if (due <= now_) {
      const Action action = std::move(delayed_.front().action);
      delayed_.pop_front();
      action();
    } else if (left_at <= now_) {
      Bundle& bundle = **first;
      Flow& flow = *bundle.flows.extract(bundle.flows.begin()).mapped();
      if (bundle.flows.empty()) busy_.erase(first);
      delay(std::move(flow.writes.front().land));
      flow.writes.pop_front();
      shared_ = !flow.writes.empty() && flow.bundle == &bundle;
      if (!flow.writes.empty()) start_write(flow);
    } else {
      return;
    }
  }
}

}  // namespace null_verbs
