// What braid asks of the providers.
#include <rdma/fi_domain.h>

#include <algorithm>
#include <deque>

#include "functional/host/helpers.h"
#include "functional/ofi/host.h"
#include "functional/ofi/slingshot.h"

namespace braid::test {
namespace {

using fake::EndpointRecord;

TEST(slingshot_is_set_up_before_it_starts_and_never_over_the_user) {
  run_alone_with(on_fabric(kCxi, "a;b", {{"FI_CXI_RX_MATCH_MODE", "software"}}), [] {
    Rank rank("");
    Link(rank.context).move(8, 1);
    const Variables wanted{{"FI_CXI_DISABLE_HOST_REGISTER", "1"}, {"FI_CXI_RX_MATCH_MODE", "software"},
                           {"FI_CXI_RDZV_THRESHOLD", "0"},        {"FI_CXI_RDZV_GET_MIN", "0"},
                           {"FI_CXI_RDZV_EAGER_SIZE", "0"},       {"FI_CXI_OFLOW_BUF_SIZE", "2097152"},
                           {"FI_CXI_REQ_BUF_SIZE", "2097152"},    {"FI_MR_CACHE_MONITOR", "disabled"}};
    expect(fake::cxi_environment() == wanted, "the provider saw other settings");
    expect(std::ranges::count(fake::endpoints(), 2048, &EndpointRecord::tx_size) > 0,
           "sends lack the room that HPE advises");
  });
}

TEST(libfabric_that_started_first_is_left_as_it_is) {
  run_alone_with(on_fabric(kCxi, "a;b"), [] {
    start_libfabric();
    Rank rank("");
    expect(std::getenv("FI_CXI_RDZV_THRESHOLD") == nullptr, "a variable was set that can have no effect");
    Link(rank.context).move(kGpuBytes, 4);
  });
}

struct Latency {
  Fabric fabric;
  const char* instance;
  float microseconds;
};
constexpr std::array kLatencies{Latency{kEfaDirect, "p5.48xlarge", 75},
                                Latency{kEfaDirect, "p5en.48xlarge", 35},
                                Latency{kEfaDirect, "p6-b200.48xlarge", 35},
                                Latency{kEfaTagged, "p3dn.24xlarge", 150},
                                Latency{kEfaTagged, "", 75},
                                Latency{kCxi, "p5.48xlarge", 0}};

TEST_EACH(nccl_is_told_the_latency_of_the_instance_type, kLatencies.size()) {
  const Latency& wanted = kLatencies[_i];
  const Scratch sysfs;
  sysfs.write("devices/virtual/dmi/id/product_name", wanted.instance);
  run_alone_with(on_fabric(wanted.fabric, "a;b", {{"SYSFS_PATH", sysfs.root()}}), [&] {
    Rank rank("");
    const float told = rank.context.properties(0).latency;
    expect(told == wanted.microseconds, "the latency is {}", told);
  });
}

struct Class {
  Fabric fabric;
  int asked;
  uint32_t given;
};
constexpr std::array kClasses{Class{kCxi, -1, FI_TC_UNSPEC},           Class{kCxi, 1, FI_TC_LOW_LATENCY},
                              Class{kCxi, 3, FI_TC_DEDICATED_ACCESS},  Class{kCxi, 96, FI_TC_BEST_EFFORT},
                              Class{kEfaDirect, 1, FI_TC_LOW_LATENCY}, Class{kEfaDirect, 2, FI_TC_BEST_EFFORT}};

TEST_EACH(traffic_class_reaches_every_endpoint, kClasses.size()) {
  run_alone_with(on_fabric(kClasses[_i].fabric, "a;b"), [&] {
    Rank rank("");
    cli::Context classed(*rank.net, kClasses[_i].asked);
    // The plugin logs to the last that started it, and only a Rank keeps the lines.
    const Rank listener("");
    Link(classed).move(kGpuBytes, 1);
    for (const EndpointRecord& endpoint : fake::endpoints())
      expect(endpoint.closed || endpoint.tclass == kClasses[_i].given, "the class is {}", endpoint.tclass);
    expect_warnings_with({"traffic class is", "best effort"}, kClasses[_i].given == FI_TC_BEST_EFFORT ? 1 : 0);
  });
}

TEST_EACH(no_payload_leaves_before_its_receive_is_posted, kTaggedFabrics.size()) {
  run_alone_with(on_fabric(kTaggedFabrics[_i], "a;b"), [] {
    Rank rank("");
    const Link link(rank.context);
    for (const size_t size : {8, 4000, 300'000}) {
      const uint64_t before = total(&EndpointRecord::payload);
      Stream sends(link.out, size, 40);
      for (const Time end = read_clock() + 100ms; read_clock() < end;) sends.step();
      expect(total(&EndpointRecord::payload) == before, "payload left early");
      finish(sends, Stream(link.in, size, 40));
    }
    expect(total(&EndpointRecord::unexpected) == 0, "a message came before its receive");
  });
}

TEST_EACH(endpoints_do_not_grow_with_connections_and_all_close, kFabrics.size()) {
  run_alone_with(on_fabric(kFabrics[_i], "a;b"), [] {
    const auto open = [] { return std::ranges::count(fake::endpoints(), false, &EndpointRecord::closed); };
    Rank rank("");
    {
      cli::Context context(*rank.net);
      std::deque<Link> links;
      for (int i = 0; i < 100; ++i) links.emplace_back(context, i % 2, 1 - i % 2).move(2000, 1);
      // Three for each device's NIC, and three for its standby.
      expect(open() <= 12, "{} endpoints are open", open());
    }
    expect(open() == 0, "{} endpoints outlive their communicator", open());
    expect(std::ranges::all_of(fake::regions(), &fake::RegionRecord::closed), "a region is left");
  });
}

TEST_EACH(connections_never_share_a_key_that_peers_write_by, kWritingFabrics.size()) {
  run_alone_with(on_fabric(kWritingFabrics[_i], "a;b"), [] {
    Rank rank("");
    const Link first(rank.context);
    const Link second(rank.context);
    const cli::Pages pages(kGpuBytes);
    const cli::Registration one(*first.in.comm, pages.bytes());
    const cli::Registration two(*second.in.comm, pages.bytes());
    const auto on_own_nic = [](const fake::RegionRecord& each) { return each.length == kGpuBytes && each.nic == "b"; };
    expect(std::ranges::count_if(fake::regions(), on_own_nic) == 2, "they share a region");
  });
}

TEST_EACH(unpolled_immediates_never_overflow_a_queue, 2) {
  const Variables small_chunks{{"BRAID_CHUNK_SIZE", "4K"}, {"FI_UNIVERSE_SIZE", "1024"}, {"BRAID_PATHS", "4"}};
  run_alone_with(on_fabric(_i == 0 ? kCxiWrites : kEfaNewest, "a delay=0;b delay=0", small_chunks), [] {
    Rank rank("");
    cli::Context other(*rank.net);
    cli::Listener listener(other, 1);
    cli::Dialer dialer(rank.context, 0, listener.handle);
    cli::CommPair pair = cli::establish(dialer, listener);
    Stream sends({std::move(pair.send), true}, kGpuBytes, 16);
    Stream receives({std::move(pair.receive), false}, kGpuBytes, 16);
    receives.step();
    for (const Time end = read_clock() + 300ms; read_clock() < end;) sends.step();
    finish(sends, receives);
  });
}

}  // namespace
}  // namespace braid::test
