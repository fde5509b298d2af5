// How TCP streams leave the host: by which NIC, with which traffic class, and through which libraries.
#include <dlfcn.h>
#include <netinet/in.h>

#include "cli/driver/children.h"
#include "functional/failover/harness/testbed.h"
#include "functional/harness/link.h"
#include "suite.h"

namespace braid::test {
namespace {

/// Of the TCP connections of this process.
size_t count_streams_of_class(int wanted) {
  size_t count = 0;
  for (int fd = 0; fd < 1024; ++fd) {
    int value = 0;
    socklen_t length = sizeof value;
    count += ::getsockopt(fd, IPPROTO_IP, IP_TOS, &value, &length) == 0 && value == wanted ? 1 : 0;
  }
  return count;
}

TEST_EACH(both_ends_of_each_stream_have_the_traffic_class, kModes) {
  constexpr int kClass = 96;
  use_mode(_i);
  run_pair([&](const cli::Channel& peer, bool leads) {
    const Rank rank;
    cli::Context classed(*rank.net, kClass);
    const End end = connect(classed, peer, leads);
    finish(Stream(end, 100'000, 1));
    const size_t count = count_streams_of_class(kClass);
    peer.meet();
    expect(count == 2, "{} streams have the class, not one for frames and one for chunks", count);
  });
}

TEST(tcp_does_not_load_libfabric) {
  run_alone([] {
    Rank rank;
    Link(rank.context, 0, 0).move(kGpuBytes, 1);
    expect(::dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr, "libfabric is loaded");
  });
}

/// The routing table sends all of the subnet by rail0, whatever the source address, and the job names rail1. Returns
/// what share of the payload came by that.
double send_within_one_subnet(const std::string& command_at_west) {
  const Wiring wiring(2, false);
  for (const Side side : kSides) {
    const int host = side == kEast ? 1 : 2;
    wiring.shell(side, formatted("ip address flush dev rail1 && ip address add 198.18.0.{}/24 dev rail1", 10 + host));
    wiring.shell(side, "sysctl -qw net.ipv4.conf.all.rp_filter=2");
  }
  wiring.shell(kWest, command_at_west);
  constexpr size_t kBytes = 1 << 20;
  constexpr size_t kMessages = 16;
  const cli::Outcome outcome = cli::run_children(30s, [&](const cli::Channel& peer, bool leads) {
    wiring.enter(leads ? kEast : kWest);
    Rank rank("rail1");
    finish(Stream(connect(rank.context, peer, leads), kBytes, kMessages));
    peer.meet();
  });
  expect(outcome.status == cli::Status::pass, "{}", outcome.detail);
  return static_cast<double>(wiring.bytes_received(kWest, 1)) / (kMessages * kBytes);
}

TEST(two_nics_in_one_subnet) {
  Trials trials;
  trials.add_with_each_mover("chunks leave by the named one", [] {
    const double share = send_within_one_subnet("true");
    expect(share >= 1, "only {:.0f}% came by the NIC that was named", 100 * share);
  });
  trials.add_with_each_mover("the peer answers only by the other", [] {
    send_within_one_subnet("sysctl -qw net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.rail1.rp_filter=1");
  });
  trials.run(4);
}

}  // namespace
}  // namespace braid::test
