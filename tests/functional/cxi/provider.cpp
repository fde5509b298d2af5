// The installed plugin on libfabric's real cxi provider. tests/standin/cxi/with-device must have started this.
#include <deque>
#include <fstream>

#include "functional/harness/abort_in_turn.h"
#include "functional/harness/bystanders.h"
#include "functional/ofi/slingshot.h"
#include "suite.h"

namespace braid::test {
namespace {

/// Who matches: the NIC, the NIC until it runs out of entries for the chunks or even for the frames, and software.
const std::array kMatchers{Variables{}, Variables{{"CXI_DEVICE_ENTRIES", "70"}}, Variables{{"CXI_DEVICE_ENTRIES", "8"}},
                           Variables{{"FI_CXI_RX_MATCH_MODE", "software"}}};

/// A letter for each NIC, as `with-device` has them.
void set_links(std::string_view states) {
  std::fstream(formatted("{}/links", std::getenv("CXI_DEVICE_FOLDER"))) << formatted("{:u<8}", states);
}

void prepare(const Variables& matcher, const char* path_timeout = "4s") {
  set_links("");
  export_all(matcher);
  send_all_as_chunks();
  ::setenv("BRAID_PATH_TIMEOUT", path_timeout, 1);
}

// In closing an endpoint, the provider itself waits for 3 s.
TEST_EACH(abort_waits_for_a_receive_that_the_nic_is_filling, kMatchers.size()) {
  prepare(kMatchers[_i]);
  run_alone([&] { abort_under_stalled_pulls([](bool stalled) { set_links(stalled ? "p" : ""); }, _i == 0 ? 5s : 1s); });
}

TEST_EACH(abort_loses_no_short_message_of_another_connection, kMatchers.size()) {
  prepare(kMatchers[_i]);
  run_alone([] { abort_beside_traffic(2); });
}

TEST_EACH(abort_in_mid_write_harms_no_other_connection, 2 * kMatchers.size()) {
  prepare(kMatchers[_i / 2]);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank("");
    Bystanders bystanders(rank.context, peer, leads);
    bystanders.watch_abort(connect(rank.context, peer, leads), 4 << 20, leads == (_i % 2 == 0), true);
    bystanders.finish();
  });
}

TEST_EACH(ranks_abort_one_after_the_other_and_then_carry_on, 2 * kMatchers.size()) {
  prepare(kMatchers[_i / 2]);
  abort_in_turn(_i % 2 == 0 ? "cxi0+cxi1" : "cxi0", 12);
}

TEST_EACH(message_that_was_reported_sent_outlives_its_sender, 2 * kMatchers.size()) {
  prepare(kMatchers[_i / 2]);
  end_after_sending(_i % 2 == 0 ? 100 : 400'000);
}

struct Cut {
  const char* nics;
  int to;
  const char* links;
  size_t matcher = 0;
};
constexpr const char* kJoined = "cxi0+cxi1,cxi2+cxi3";
constexpr std::array kCuts{Cut{kJoined, 1, "d"}, Cut{kJoined, 1, "uud"}, Cut{"", 2, "d"}, Cut{"", 2, "uud"},
                           Cut{kJoined, 1, "d", 3}};

TEST_EACH(traffic_leaves_a_dead_link_and_returns, kCuts.size()) {
  const Cut& cut = kCuts[_i];
  prepare(kMatchers[cut.matcher], "500ms");
  run_alone_with({{"CXI_DEVICE_NICS", "4"}}, [&] {
    Rank rank(cut.nics);
    Traffic traffic(rank, cut.to);
    set_links(cut.links);
    traffic.run_until("the failure", [] { return count_warnings("is down") > 0; });
    traffic.lap();
    set_links("");
    traffic.run_until("the return", [] { return count_warnings("is back") > 0; });
    traffic.lap();
    traffic.drain();
  });
}

// Its receives can be taken back only through its own link.
TEST(receiver_that_matches_in_software_resumes_when_its_link_does) {
  prepare(kMatchers.back(), "500ms");
  run_alone_with({{"CXI_DEVICE_NICS", "4"}}, [] {
    Rank rank(kJoined);
    Traffic traffic(rank);
    set_links("uud");
    traffic.run_until("the failure", [] { return count_warnings("is down") > 0; });
    traffic.run_for(6s);
    set_links("");
    traffic.lap();
    traffic.drain();
  });
}

TEST(abort_returns_while_the_link_stays_dead) {
  prepare({}, "500ms");
  run_alone([] {
    Rank rank("");
    Traffic traffic(rank, 1, true);
    set_links("ud");
    traffic.run_for(100ms);
  });
}

TEST_EACH(congestion_is_waited_out, kMatchers.size()) {
  prepare(kMatchers[_i], "500ms");
  run_alone([] {
    Rank rank("");
    Traffic traffic(rank);
    set_links("c");
    traffic.run_for(1500ms);
    set_links("");
    traffic.lap();
    traffic.drain();
  });
}

TEST(communicator_closes_while_it_moves_to_software_matching) {
  prepare(kMatchers[2]);
  run_alone(close_young_communicators);
}

TEST_EACH(job_runs_although_libfabric_started_first, 2) {
  prepare(_i == 0 ? Variables() : kMatchers.back());
  run_alone([] {
    start_libfabric();
    Rank rank("");
    for (const size_t size : {1, 192, 193, 16384, 18433, 18434, 400'000}) Link(rank.context).move(size, 32);
  });
}

// Eight ranks share the 511 endpoints of a NIC.
TEST(fifty_communicators_fit_an_eighth_of_a_nic_and_pin_16_mib_each) {
  prepare({{"CXI_DEVICE_ENDPOINTS", "63"}, {"CXI_DEVICE_PINNED", "800"}});
  run_alone([] {
    const Rank rank("cxi0");
    std::deque<cli::Context> contexts;
    std::deque<Link> links;
    while (links.size() < 50) links.emplace_back(contexts.emplace_back(*rank.net), 0, 0).move(100'000, 2);
    for (const Link& link : links) link.move(100'000, 1);
    expect_no_warning();
  });
}

// The job's service allows only best effort.
TEST_EACH(any_traffic_class_works, 2) {
  prepare({});
  run_alone([&] {
    Rank rank("");
    cli::Context classed(*rank.net, _i == 0 ? 1 : 96);
    Link(classed).move(kGpuBytes, 1);
  });
}

}  // namespace
}  // namespace braid::test
