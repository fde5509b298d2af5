// The model of the wire, on a virtual clock.
#include <algorithm>

#include "standin/null_verbs/wire.h"
#include "suite.h"

namespace null_verbs {
namespace {

/// It takes 100 us on a link that it has to itself.
constexpr size_t kBytes = 1'250'000;

/// Sends one write from NIC 2 * `rank` to the next for each entry. Returns the microseconds until each has landed.
std::vector<int> times_of(std::initializer_list<std::pair<size_t, size_t>> ranks_and_uplinks) {
  Wire wire(7, 0.25);
  int now = 0;
  std::vector<int> times;
  for (const auto& [rank, uplink] : ranks_and_uplinks) {
    Wire::Route route{2 * rank, 2 * rank + 1, 0};
    while (wire.uplink_of(route) != uplink) ++route.label;
    wire.send(times.size(), route, kBytes, [&, flow = times.size()] { times[flow] = now - 1; });
    times.push_back(0);
  }
  for (; now < 1000; ++now) wire.advance(std::chrono::microseconds(now));
  return times;
}

TEST(flows_share_each_link_fairly_and_leave_none_idle) {
  ck_assert(times_of({{0, 1}, {1, 2}}) == std::vector({102, 102}));
  ck_assert(times_of({{0, 1}, {1, 1}}) == std::vector({202, 202}));
  ck_assert(times_of({{0, 1}, {0, 2}}) == std::vector({202, 202}));
  ck_assert(times_of({{0, 0}, {0, 1}}) == std::vector({402, 135}));
}

TEST(flows_collide_only_on_limited_uplinks_and_a_slow_link_holds_up_only_its_own) {
  Wire wire(Wire::kBytesPerNanosecond);
  wire.slow_down(1, 0.25);
  std::array<int, Wire::kPorts / 2> times{};
  for (uint32_t flow = 0; flow < times.size(); ++flow)
    wire.send(flow, {size_t{2} * flow, size_t{2} * flow + 1, 0}, kBytes,
              [&, flow] { times[flow] = static_cast<int>(wire.now() / std::chrono::microseconds(1)); });
  wire.advance(std::chrono::seconds(1));
  ck_assert_int_eq(times[0], 402);
  ck_assert_int_eq(std::ranges::count(times, 102), times.size() - 1);
}

TEST(short_write_does_not_pass_a_long_one_of_its_flow) {
  Wire wire(7, 1);
  std::vector<size_t> landed;
  for (const size_t bytes : {kBytes, size_t{8}})
    wire.send(0, {0, 1, 0}, bytes, [&, bytes] { landed.push_back(bytes); });
  wire.advance(std::chrono::seconds(1));
  ck_assert(landed == std::vector({kBytes, size_t{8}}));
}

}  // namespace
}  // namespace null_verbs
