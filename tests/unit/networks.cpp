// Networks whose addresses do not tell which NICs reach each other, on a virtual clock.
#include "unit/sim/load.h"
#include "unit/sim/seeds.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kJumbo = 9000;
constexpr int kSlow = 10'000;
constexpr int kFast = 100'000;
constexpr size_t kBridgeSubnet = 99;

Nic nic_on(size_t subnet, size_t node, size_t number, int megabits = kFast) {
  IpAddress ip = address_of(node, subnet);
  ip[14] = static_cast<uint8_t>(number);
  return {formatted("eth{}", number),
          subnet == kBridgeSubnet ? address_of(0, subnet) : ip,
          112,
          false,
          Nic::Kind::virtual_link,
          false,
          megabits,
          kJumbo};
}

NodeSpec spec_of(const std::vector<Nic>& nics, size_t own) {
  return {.nics = own, .standbys = nics.size() - own, .chunk_bytes = 4096, .described = nics};
}

/// Two hosts, whose NICs, routes and faults are drawn.
class Drawn {
 public:
  explicit Drawn(uint64_t seed) {
    Dice dice(seed);
    for (size_t node = 0; node < 2; ++node) {
      const size_t count = dice.between(1, 4);
      const size_t bridge = count > 1 ? dice.below(count) : count;
      for (size_t i = 0; i < count; ++i) {
        const size_t subnet = i == bridge && seed % 3 == 0 ? kBridgeSubnet : dice.below(4);
        const Nic& nic = nics[node].emplace_back(nic_on(subnet, node, i, dice.chance(50) ? kFast : kSlow));
        if (subnet == kBridgeSubnet || !dice.chance(20)) continue;
        faulty_.insert(nic.ip);
        if (dice.chance(50))
          cuts.narrow(nic.ip);
        else
          cuts.cut(nic.ip, static_cast<Cuts::Way>(dice.below(3)));
      }
      own[node] = dice.between(1, count);
    }
    const IpAddress bridge = nic_on(kBridgeSubnet, 0, 0).ip;
    for (const Nic& a : nics[0])
      for (const Nic& b : nics[1])
        if (a.ip != bridge && b.ip != bridge && dice.chance(25)) cuts.add_route(a.ip, b.ip);
  }

  bool works(const Nic& a, const Nic& b) const { return a.ip != b.ip && cuts.leads(a, b.ip) && sound(a) && sound(b); }
  bool sound(const Nic& nic) const { return !faulty_.contains(nic.ip); }
  /// Of the pairs that work. 0 if none does.
  int best_speed() const {
    int best = 0;
    for (const Nic& a : nics[0])
      for (const Nic& b : nics[1]) best = std::max(best, works(a, b) ? std::min(a.megabits, b.megabits) : 0);
    return best;
  }

  std::array<std::vector<Nic>, 2> nics;
  std::array<size_t, 2> own{};
  Cuts cuts;

 private:
  std::set<IpAddress> faulty_;
};

void try_network(uint64_t seed) {
  const Drawn network(seed);
  if (network.best_speed() == 0) return;
  const auto& [here, there] = network.nics;
  Load load(spec_of(here, network.own[0]), spec_of(there, network.own[1]));
  load.world.cuts = network.cuts;
  for (int second = 0; load.keep_busy(1s) > 200ms; ++second) require(second < 20, "no data flows");
  load.keep_busy(2s);

  for (const Nic& a : here)
    for (const Nic& b : there)
      require(!network.works(a, b) || Load::logged(formatted("host0/{} -> host1/{} is down", a.name, b.name)) == 0,
              "a sound link was reported down");
  // The device's own NICs carry what they can. A bridge that is all of a device leaves its place to the standbys.
  const bool only_bridge = network.own[0] == 1 && std::ranges::count(there, here[0].ip, &Nic::ip) > 0;
  for (size_t nic = network.own[0]; nic < here.size() && !only_bridge; ++nic)
    require(here[nic].megabits >= network.best_speed() || load.chunks_by(nic) == 0, "a slow standby carries the data");
}

TEST(data_flows_on_any_network_in_which_some_pair_works) { run_seeds(0, 1, 60, try_network); }

TEST(routed_nic_takes_over_from_one_on_a_shared_subnet) {
  const std::vector here{nic_on(1, 0, 0), nic_on(0, 0, 1)};
  const std::vector there{nic_on(2, 1, 0), nic_on(0, 1, 1)};
  Load load(spec_of(here, 2), spec_of(there, 2));
  load.world.cuts.add_route(here[0].ip, there[0].ip);
  ck_assert_uint_eq(load.chunks_by(0), 0);
  load.world.cuts.cut(here[1].ip);
  ck_assert(load.keep_busy(4s) <= 1500ms);
  load.world.cuts.repair_all();
  load.keep_busy(5s);
  ck_assert_uint_eq(load.chunks_by(0), 0);
}

TEST(routed_rail_that_never_works_is_reported_if_nothing_replaces_it) {
  const std::vector here{nic_on(0, 0, 0), nic_on(1, 0, 1)};
  const std::vector there{nic_on(2, 1, 0), nic_on(3, 1, 1)};
  Load load(spec_of(here, 2), spec_of(there, 2));
  load.world.cuts.add_route(here[0].ip, there[0].ip);
  load.keep_busy(3s);
  ck_assert_uint_eq(Load::logged("host0/eth1 -> host1/eth1 is down"), 1);
}

TEST_EACH(hosts_in_a_ring_are_warned_only_of_a_slower_network, 2) {
  const bool cabled = _i == 0;
  std::vector here{nic_on(1, 0, 0), nic_on(2, 0, 1), nic_on(0, 0, 2, kSlow)};
  std::vector there{nic_on(3, 1, 0), nic_on(cabled ? 1 : 4, 1, 1), nic_on(0, 1, 2, kSlow)};
  for (std::vector<Nic>* nics : {&here, &there})
    for (Nic& nic : *nics) nic.kind = Nic::Kind::card;
  Load load(spec_of(here, 1), spec_of(there, 1));
  load.keep_busy(5s);
  ck_assert_uint_gt(load.chunks_by(cabled ? 0 : 2), 0);
  ck_assert_uint_eq(Load::warnings().size(), cabled ? 0 : 2);
  ck_assert_uint_eq(Load::logged("route between 10.1.0.1 and 10.3.0.2); traffic moved to host0/eth2 -> host1/eth2, "
                                 "which is slower"),
                    cabled ? 0 : 1);
  if (!cabled) return;
  load.world.cuts.cut(here[0].ip);
  load.keep_busy(3s);
  ck_assert_uint_eq(Load::logged("host0/eth0 -> host1/eth1 is down"), 1);
  ck_assert_uint_eq(Load::logged("it needs a route"), 0);
}

TEST_EACH(standby_on_the_peers_subnet_is_tried_at_once_unless_it_is_slower, 2) {
  const int megabits = _i == 0 ? kFast : kSlow;
  const std::vector here{nic_on(1, 0, 0), nic_on(0, 0, 1, megabits)};
  const std::vector there{nic_on(2, 1, 0), nic_on(0, 1, 1, megabits)};
  Load load(spec_of(here, 1), spec_of(there, 1));
  // Connecting is the longest pause.
  ck_assert_int_eq(load.keep_busy(2s) <= 250ms, _i == 0);
  ck_assert_uint_gt(load.chunks_by(1), 0);
}

TEST_EACH(rail_that_drops_large_packets_is_down_and_its_mtu_is_named, 4) {
  const bool from_the_start = _i < 2;
  Load load({.nics = 2, .rails = true, .chunk_bytes = 4096, .mtu = kJumbo});
  if (!from_the_start) load.keep_busy(300ms);
  load.world.cuts.narrow(address_of(0, _i % 2));
  ck_assert(load.keep_busy(4s) <= (from_the_start ? 1500ms : 2s));
  ck_assert_uint_eq(Load::logged("small packets pass, but not those of its MTU, 9000 bytes"), 2);
  load.world.cuts.repair_all();
  load.keep_busy(5s);
  ck_assert_uint_gt(load.chunks_by(_i % 2), 0);
}

TEST_EACH(rail_that_loses_all_in_one_direction_is_not_blamed_on_its_mtu, 8) {
  Load load({.nics = 2, .rails = true, .chunk_bytes = 4096, .mtu = kJumbo});
  if (_i >= 4) load.keep_busy(300ms);
  load.world.cuts.cut(address_of(_i % 2, 0), _i / 2 % 2 == 0 ? Cuts::Way::in : Cuts::Way::out);
  load.keep_busy(6s);
  ck_assert_uint_eq(Load::logged("is down (no answer)"), 2);
  ck_assert_uint_eq(Load::logged("MTU"), 0);
}

TEST_EACH(unplugged_nic_costs_no_wait_and_no_warning_and_joins_later, 2) {
  std::vector here{nic_on(0, 0, 0), nic_on(1, 0, 1)};
  const std::vector there{nic_on(0, 1, 0), nic_on(1, 1, 1)};
  here[0].unplugged = true;
  Load load(spec_of(here, 1 + _i), spec_of(there, 1 + _i));
  load.world.cuts.cut(here[0].ip);
  ck_assert(load.keep_busy(4s) <= 400ms);
  load.world.cuts.repair_all();
  load.keep_busy(5s);
  ck_assert_uint_gt(load.chunks_by(0), 0);
  ck_assert_uint_eq(Load::warnings().size(), 0);
}

}  // namespace
}  // namespace braid::sim
