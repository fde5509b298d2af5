// Networks that people have, between two namespaces. Each stream verifies every byte.
#include <filesystem>

#include "functional/failover/harness/testbed.h"
#include "suite.h"

namespace braid::test {
namespace {

constexpr Load kMixed;

void on_both(const Wiring& wiring, const std::string& command) {
  for (const Side side : kSides) wiring.shell(side, command);
}

/// Puts the two ends of rail0 into different subnets, with a route between them.
void route_rail0(const Wiring& wiring) {
  wiring.shell(kWest, "ip address flush dev rail0 && ip address add 198.19.0.2/24 dev rail0");
  on_both(wiring, "ip route add default dev rail0");
}

/// More bridges than a handle has addresses, whose names come first and whose addresses both hosts have.
void add_bridges(const Wiring& wiring) {
  route_rail0(wiring);
  for (int n = 1; n <= 5; ++n)
    on_both(wiring, formatted("ip link add br{0} up type bridge && ip address add 172.2{0}.0.1/16 dev br{0} && "
                              "ip link add veth{0} up master br{0} type veth peer name vethp{0} && "
                              "ip link set vethp{0} up",
                              n));
  on_both(wiring, "timeout 60 sh -c 'while ip link show type bridge | grep -q NO-CARRIER; do sleep 0.05; done'");
}

void use_jumbo_frames(const Wiring& wiring) {
  on_both(wiring, "for n in 0 1; do ip link set rail$n mtu 9000 gso_max_segs 1 || exit; done");
}

void expect_silence(Testbed& bed) {
  bed.pass_time(2s);
  if (bed.count_warnings("is down") > 0) fail_unless_held_up("a path was reported down");
}

void bridges_with_one_address(const char* nics) {
  Testbed bed({.rails = 1, .nics = nics, .rewire = add_bridges});
  bed.start(kMixed);
  expect_silence(bed);
  bed.finish();
}

void pod_loses_its_second_network() {
  Testbed bed({.nics = "", .rewire = route_rail0});
  bed.start(kMixed);
  bed.await_share(kMixed, 1, 0.9);
  bed.wiring.cut(1, Cut::loses_all);
  bed.await_failure(1);
  bed.await_traffic();
  expect_within(2s, bed.longest_pause(), "the pause");
  bed.finish();
}

void switch_has_a_smaller_mtu(bool from_the_start) {
  const auto narrow = [](const Wiring& wiring) {
    use_jumbo_frames(wiring);
    wiring.cut(0, Cut::loses_large);
  };
  Testbed bed({.rewire = from_the_start ? +narrow : use_jumbo_frames});
  bed.start(kMixed);
  if (!from_the_start) bed.wiring.cut(0, Cut::loses_large);
  bed.await("the MTU to be named", [&] { return bed.count_warnings("its MTU, 9000 bytes") > 0; });
  bed.await_traffic();
  expect_within(2500ms, bed.longest_pause(), "the pause");
  bed.wiring.repair(0, Cut::loses_large);
  bed.await_share(kMixed, 0, 0.3);
  bed.finish();
}

void cables_cross() {
  const auto strict = [](const Wiring& wiring) { on_both(wiring, "sysctl -qw net.ipv4.conf.all.rp_filter=1"); };
  Testbed bed({.crossed = true, .nics = "rail0,rail1", .rewire = strict});
  bed.start(kMixed);
  expect_silence(bed);
  bed.finish();
}

// A dormant interface is up and not running, as one without a carrier is.
void cable_comes_late(const char* nics) {
  const auto unplug = [](const Wiring& wiring) {
    wiring.cut(0, Cut::loses_all);
    wiring.shell(kEast, "ip link set rail0 mode dormant && ip link set rail0 state dormant");
  };
  Testbed bed({.nics = nics, .rewire = unplug});
  bed.start(kMixed);
  expect_silence(bed);
  expect(bed.count_warnings("east/rail0 has no link") == 1, "there was not one warning of the cable");
  bed.wiring.repair(0, Cut::loses_all);
  bed.await_share(kMixed, 0, 0.3);
  bed.finish();
}

// Both NICs of a host have the same one, as a VLAN and its parent do.
void only_link_local_addresses() {
  const auto strip = [](const Wiring& wiring) {
    for (const Side side : kSides)
      for (const int rail : {0, 1})
        wiring.shell(side, formatted("ip address flush dev rail{0} && ip address add fe80::{1}/64 dev rail{0} nodad",
                                     rail, side + 1));
  };
  Testbed bed({.nics = "", .rewire = strip});
  bed.start(kMixed);
  for (const int rail : {0, 1}) bed.await_share(kMixed, rail, 0.3);
  bed.finish();
}

TEST(networks_that_people_have) {
  Trials trials;
  trials.may_sample = false;
  trials.add(0, "bridges joined with the NIC", [] { bridges_with_one_address(""); });
  trials.add(1, "a bridge as the device", [] { bridges_with_one_address("br1,rail0"); });
  trials.add(0, "a pod loses its second network", pod_loses_its_second_network);
  trials.add(0, "a switch has a smaller MTU", [] { switch_has_a_smaller_mtu(true); });
  trials.add(0, "a switch gets a smaller MTU", [] { switch_has_a_smaller_mtu(false); });
  trials.add(0, "cables cross", cables_cross);
  trials.add(0, "the cable of a named NIC comes late", [] { cable_comes_late("rail0,rail1"); });
  trials.add(0, "the cable of another comes late", [] { cable_comes_late(""); });
  if (std::filesystem::exists("/proc/sys/net/ipv6"))
    trials.add(0, "only link-local addresses", only_link_local_addresses);
  else
    skip_part("link-local addresses, as this kernel has no IPv6");
  trials.run(5);
}

}  // namespace
}  // namespace braid::test
