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

// The routing table sends all of the subnet by rail0, whatever the source address.
TEST(chunks_leave_by_the_named_one_of_two_nics_in_a_subnet) {
  Trials trials;
  trials.add_with_each_mover("", [] {
    const Wiring wiring(2, false);
    for (const Side side : kSides) {
      const int host = side == kEast ? 1 : 2;
      wiring.shell(side, formatted("ip address flush dev rail1 && ip address add 198.18.0.{}/24 dev rail1", 10 + host));
      wiring.shell(side, "sysctl -qw net.ipv4.conf.all.rp_filter=2");
    }
    constexpr size_t kBytes = 1 << 20;
    constexpr size_t kMessages = 16;
    const cli::Outcome outcome = cli::run_children(60s, [&](const cli::Channel& peer, bool leads) {
      wiring.enter(leads ? kEast : kWest);
      Rank rank("rail1");
      finish(Stream(connect(rank.context, peer, leads), kBytes, kMessages));
      peer.meet();
    });
    expect(outcome.status == cli::Status::pass, "{}", outcome.detail);
    const uint64_t named = wiring.bytes_received(kWest, 1);
    expect(named >= kMessages * kBytes, "only {} bytes came by the NIC that was named", named);
  });
  trials.run(2);
}

}  // namespace
}  // namespace braid::test
