// A job goes on when a rail fails, and uses the rail again when it returns.
#include <malloc.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/socket.h"
#include "functional/failover/harness/testbed.h"
#include "suite.h"

namespace braid::test {
namespace {

/// With traffic in both directions it makes no difference which end is taken down.
constexpr std::array kCuts{Cut::down_at_east, Cut::loses_eastward, Cut::loses_westward, Cut::loses_all};
constexpr Duration kPauseMargin = 500ms;
constexpr Duration kFailback = 5s;
/// With no rail left, these come one after another: ARP, the control link's next call and TCP's next SYN, of up to 1 s
/// each, the rail's next try, 2 s, and the path timeout of the chunk paths.
constexpr Duration kResumption = 8s;
/// What one of two equal rails must carry, and what a device's own NIC must carry beside its standby.
constexpr double kHalf = 0.3;
constexpr double kNearlyAll = 0.9;

constexpr Setup kJoined;
constexpr Setup kWithStandby{.nics = "rail0,rail1"};
constexpr Setup kOneRail{.rails = 1, .nics = "rail0"};
constexpr Load kMixed;

std::string describe(int rail, Cut cut) { return formatted("rail{} {}", rail, name_of(cut)); }

/// The rail is still cut on return.
void survive(Testbed& bed, const Setup& setup, int rail, Cut cut, Duration outage) {
  bed.wiring.cut(rail, cut);
  bed.pass_time(outage);
  bed.await_traffic();
  expect_within(setup.path_timeout + kPauseMargin, bed.longest_pause(), "the pause");
}

/// Every stream has connections of its own, and there are several paths on a rail.
void expect_one_line_for_each_change(Testbed& bed, int rail) {
  const std::string nic = formatted("/rail{} ", rail);
  for (const Side side : kSides) {
    for (const char* change : {"is down", "is back"}) {
      std::set<std::string> paths;
      for (const std::string& line : bed.host(side).warnings_with(change)) {
        const std::string path = line.substr(0, line.find(change));
        if (path.find("east" + nic) == std::string::npos || path.find("west" + nic) == std::string::npos)
          fail_unless_held_up("this does not name both ends of the rail that was cut: " + line);
        if (!paths.insert(path).second)
          fail_unless_held_up(formatted("the {} said this more than once: {}", name_of(side), line));
      }
    }
  }
  bed.await_return(rail);
}

void fail_over_and_back(const Setup& setup, const Load& load, int rail, Cut cut, double share, Duration outage = 3s) {
  Testbed bed(setup);
  bed.start(load);
  bed.await_share(load, rail, share);
  survive(bed, setup, rail, cut, outage);
  bed.await_failure(rail);
  bed.wiring.repair(rail, cut);
  expect_within(kFailback, bed.await_share(load, rail, share), "failback");
  expect_one_line_for_each_change(bed, rail);
  bed.finish();
}

void fail_over(const Setup& setup, const Load& load, int rail, Cut cut) {
  Testbed bed(setup);
  bed.start(load);
  survive(bed, setup, rail, cut, setup.path_timeout);
  bed.finish();
}

// The notes and the control link each use one rail, so cutting either in turn hits both.
TEST(either_of_two_rails_may_fail_and_return) {
  Trials trials;
  for (const int rail : {0, 1}) {
    for (const Cut cut : kCuts)
      trials.add_with_each_mover(describe(rail, cut), [=] { fail_over_and_back(kJoined, kMixed, rail, cut, kHalf); });
  }
  trials.run(4);
}

TEST(only_nic_of_a_device_fails_over_to_a_standby_and_back) {
  Trials trials;
  for (const Cut cut : kCuts)
    trials.add_with_each_mover(describe(0, cut), [=] { fail_over_and_back(kWithStandby, kMixed, 0, cut, kNearlyAll); });
  trials.run(4);
}

// No other stream is there to notice the failure for it.
TEST(lone_stream_survives_a_cut) {
  constexpr Setup kQuick{.path_timeout = 500ms};
  Trials trials;
  for (const size_t size : {kSmall, kLarge}) {
    const Load load{.sizes = {size}, .eastward = false};
    for (const int rail : {0, 1}) {
      for (const Cut cut : {Cut::down_at_east, Cut::down_at_west, Cut::loses_eastward, Cut::loses_westward}) {
        const std::string name = formatted("{} bytes westward, {}", size, describe(rail, cut));
        trials.add_with_each_mover(name, [=] { fail_over(kQuick, load, rail, cut); });
      }
    }
  }
  trials.run(8);
}

TEST(connection_can_be_made_while_a_rail_is_cut) {
  Trials trials;
  for (const int rail : {0, 1}) {
    trials.add_in_each_mode(describe(rail, Cut::loses_all), [=] {
      Testbed bed(kJoined);
      bed.wiring.cut(rail, Cut::loses_all);
      bed.start(kMixed);
      bed.wiring.repair(rail, Cut::loses_all);
      expect_within(kFailback, bed.await_share(kMixed, rail, kHalf), "failback");
      bed.finish();
    });
  }
  trials.run(8);
}

void wait_out(Cut cut, Duration outage) {
  Testbed bed(kOneRail);
  bed.start(kMixed);
  bed.wiring.cut(0, cut);
  bed.pass_time(outage);
  bed.wiring.repair(0, cut);
  const Time repaired = read_clock();
  bed.await_traffic(60s);
  expect_within(kResumption, read_clock() - repaired, "resuming");
  bed.finish();
}

TEST(transfer_resumes_after_its_only_rail_was_out_for_30_s) {
  Trials trials;
  for (const Cut cut : {Cut::down_at_east, Cut::loses_westward, Cut::loses_all})
    trials.add_in_each_mode(describe(0, cut), [=] { wait_out(cut, brief() ? 4s : 30s); });
  trials.run(12);
}

TEST(rail_returns_after_minutes) {
  if (std::getenv("TEST_LONG_OUTAGE") == nullptr) return skip_part("the outage of 200 s runs with TEST_LONG_OUTAGE=1");
  Trials trials;
  for (int mode = 0; mode < kModes; ++mode) {
    const Cut cut = kCuts[mode];
    trials.add(mode, describe(0, cut), [=] { fail_over_and_back(kJoined, kMixed, 0, cut, kHalf, 200s); });
  }
  trials.run(4);
}

/// Returns how long the rail took to come back after its repair, which follows the report of its failure at once.
Duration flap(Testbed& bed) {
  bed.wiring.cut(1, Cut::loses_all);
  bed.pass_time(500ms);
  bed.await_traffic();
  bed.wiring.repair(1, Cut::loses_all);
  return bed.await_share(kMixed, 1, kHalf);
}

TEST(flapping_rail_is_held_out_unless_it_is_the_last) {
  Trials trials;
  trials.add_in_each_mode("", [] {
    Testbed bed({.megabits = 80, .path_timeout = 250ms});
    bed.start(kMixed);
    // A rail that is cut before it is up does not fall.
    bed.await_share(kMixed, 1, kHalf);
    Duration out{};
    for (int fall = 0; fall < 5; ++fall) out = flap(bed);
    // Its hold is 4 s by now, of which a little had passed before the repair.
    report(formatted("the fifth return took {:.2f} s", seconds(out)));
    // With so short a path timeout a busy machine can fail the other rail, which ends the hold.
    if (out <= 2500ms && !sanitized()) fail_unless_held_up("the rail was not held out");

    bed.wiring.cut(1, Cut::loses_all);
    bed.pass_time(500ms);
    bed.await_traffic();
    bed.wiring.repair(1, Cut::loses_all);
    bed.wiring.cut(0, Cut::loses_all);
    expect_within(kFailback, bed.await_share(kMixed, 1, kNearlyAll), "ending a hold of 8 s");
    bed.finish();
  });
  trials.run(4);
}

void run_chaos(const char* nics, uint32_t seed) {
  constexpr Load kMany{.sizes = {8, 20'000, 100'000, kLarge}, .copies = 2};
  mallopt(M_PERTURB, 0x5A);  // So that the provider crashes at once if it uses what it has freed.
  Testbed bed({.rails = 3, .megabits = 100, .nics = nics, .path_timeout = 200ms});
  const auto close = [&] {
    bed.drain();
    bed.on_both([](Job& job) { job.close(); });
  };
  bed.start(kMany);
  close();
  const std::array closed = bed.footprints();

  bed.start(kMany);
  std::array open = bed.footprints();
  bed.cut_at_random(seed, brief() ? 15 : 100);
  bed.await_traffic();
  report(formatted("the longest pause was {:.2f} s, and descriptors went from {} to {}", seconds(bed.longest_pause()),
                   open[kEast].descriptors, bed.footprints()[kEast].descriptors));
  // Sockets are opened on first use, as are standbys, so some growth is no leak. One for each cut would be.
  for (Footprint& footprint : open) footprint.descriptors += 50;
  bed.await_footprints("the dead paths' descriptors to be closed", open);
  close();
  bed.await_footprints("the communicator's descriptors and threads to go", closed);
  bed.dismiss();
}

TEST(hundred_random_cuts_lose_nothing_and_leak_nothing) {
  Trials trials;
  for (int mode = 0; mode < kModes; ++mode) {
    const uint32_t seed = chosen_number("TEST_SEED").value_or(1) * kModes + mode;
    const char* nics = (seed + seed / 2 + seed / kModes) % 2 == 0 ? "rail0+rail1+rail2" : "rail0+rail1,rail2";
    trials.add(mode, nics, [=] { run_chaos(nics, seed); });
  }
  trials.run(4);
}

/// Calls each port on which the east listens, and says nothing: so does a peer whose rail is cut just then.
std::vector<OwnSocket> call_every_port(Testbed& bed) {
  std::vector<OwnSocket> calls;
  for (const auto [address, port, remote_port] : bed.wiring.sockets(kEast)) {
    if (remote_port != 0) continue;
    const sockaddr_in raw{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {address}};
    const SocketAddress to = from_sockaddr(reinterpret_cast<const sockaddr&>(raw));
    expect(start_connecting(calls.emplace_back(open_socket(to.ip)).get(), {}, to) == 0, "cannot call {}", to_text(to));
  }
  bed.await_traffic();
  return calls;
}

void close_endpoints_under_calls() {
  mallopt(M_PERTURB, 0x5A);
  Testbed bed({.path_timeout = 200ms});
  const auto close = [&] {
    bed.drain();
    bed.on_both([](Job& job) { job.close(); });
  };
  bed.start(kMixed);
  close();
  const std::array closed = bed.footprints();

  bed.start(kMixed);
  bed.await_share(kMixed, 0, kHalf);
  std::vector<OwnSocket> calls = call_every_port(bed);
  bed.wiring.cut(0, Cut::loses_all);
  bed.await_failure(0);
  bed.await_traffic();
  calls.clear();
  bed.wiring.repair(0, Cut::loses_all);
  bed.await_traffic();

  calls = call_every_port(bed);
  close();
  // The control link's port is the process's, and its callers may stay.
  std::array most = closed;
  most[kEast].descriptors += bed.wiring.rails();
  bed.await_footprints("the callers' sockets to be closed", most);
  bed.dismiss();
}

// libfabric's TCP provider has a port for each endpoint, and a cut closes some of those.
TEST(half_made_calls_outlast_no_endpoint) {
  Trials trials;
  trials.add(1, "", close_endpoints_under_calls);
  trials.run(1);
}

}  // namespace
}  // namespace braid::test
