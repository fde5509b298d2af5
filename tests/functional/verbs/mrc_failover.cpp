// On the stand-in's MRC, by both routes, a job outlives cuts and aborts. A breach of MRC's rules ends its host.
#include <algorithm>
#include <cstdlib>

#include "functional/failover/harness/testbed.h"
#include "functional/harness/bystanders.h"
#include "functional/verbs/host.h"
#include "suite.h"

namespace braid::test {
namespace {

enum Route { kNative, kShim };

constexpr Duration kFailback = 5s;
constexpr Duration kPauseMargin = 500ms;
/// Slow rails, because the NIC's thread copies every byte.
constexpr Setup kJoined{.megabits = 80, .path_timeout = 500ms};
constexpr Setup kWithStandby{.megabits = 80, .nics = "rail0,rail1", .path_timeout = 500ms};
constexpr Load kMixed;

void use_route(Route route, const char* nics) {
  const auto name = [](const char* setting, const char* library) { setenv(setting, face(library).c_str(), 1); };
  setenv("BRAID_BACKEND", "mrc", 1);
  setenv("STANDIN_NICS", nics, 1);
  name(route == kShim ? "VMRC_LIBIBVERBS_SO" : "NCCL_IBVERBS_LIB", "verbs");
  name(route == kShim ? "VMRC_LIBMRC_SO" : "BRAID_MRC_LIBRARY", "mrc");
  if (route == kNative) return;
  name("BRAID_MRC_SHIM", "shim");
  setenv("STANDIN_ALL", "masks=microsoft", 1);
}

/// Without this, a fall back to RC or TCP would pass.
void expect_only_mrc() {
  uint64_t bytes = 0;
  for (const standin::QpRecord& pair : standin::queue_pairs()) {
    expect(pair.mrc || pair.to_itself() || pair.bytes == 0, "an RC queue pair carried data");
    bytes += pair.bytes;
  }
  expect(bytes > kLarge, "MRC carried only {} bytes", bytes);
}

/// The sample that runs under a sanitizer has one trial of each route.
void add_by_both_routes(Trials& trials, const std::string& name, const Setup& setup,
                        const std::function<void(Testbed&, Route)>& body) {
  for (const Route route : {kNative, kShim}) {
    trials.add(0, formatted("{}, {}", route == kShim ? "shim" : "native", name), [=] {
      use_route(route, std::array{"rail0", "rail0;rail1", "rail0;rail1;rail2"}[setup.rails - 1]);
      Testbed bed(setup);
      body(bed, route);
      bed.on_both([](Job& /*job*/) { expect_only_mrc(); });
      bed.finish();
    });
  }
}

void add_failover(Trials& trials, const Setup& setup, int rail, Cut cut, double share) {
  add_by_both_routes(trials, formatted("rail{} {}", rail, name_of(cut)), setup, [=](Testbed& bed, Route /*route*/) {
    bed.start(kMixed);
    bed.await_share(kMixed, rail, share);
    bed.wiring.cut(rail, cut);
    bed.pass_time(3 * setup.path_timeout);
    bed.await_traffic();
    expect_within(setup.path_timeout + kPauseMargin, bed.longest_pause(), "the pause");
    bed.await_failure(rail);
    bed.wiring.repair(rail, cut);
    expect_within(kFailback, bed.await_share(kMixed, rail, share), "failback");
    bed.await_return(rail);
  });
}

// With traffic in both directions, cuts that mirror each other are the same, so they go to different rails.
TEST(either_of_two_rails_may_fail_and_return) {
  Trials trials;
  add_failover(trials, kJoined, 0, Cut::down_at_east, 0.3);
  add_failover(trials, kJoined, 1, Cut::down_at_west, 0.3);
  add_failover(trials, kJoined, 0, Cut::loses_eastward, 0.3);
  add_failover(trials, kJoined, 1, Cut::loses_westward, 0.3);
  for (const int rail : {0, 1}) add_failover(trials, kJoined, rail, Cut::loses_all, 0.3);
  trials.run(4);
}

TEST(only_nic_of_a_device_fails_over_to_a_standby_and_back) {
  Trials trials;
  for (const Cut cut : {Cut::down_at_east, Cut::loses_westward}) add_failover(trials, kWithStandby, 0, cut, 0.9);
  trials.run(4);
}

// The outage is longer than the NIC goes on trying, so the paths must be rebuilt.
TEST(transfer_resumes_after_its_only_rail_was_out) {
  constexpr Setup kOneRail{.rails = 1, .megabits = 80, .nics = "rail0", .path_timeout = 500ms};
  Trials trials;
  for (const Cut cut : {Cut::down_at_east, Cut::loses_westward, Cut::loses_all}) {
    add_by_both_routes(trials, name_of(cut), kOneRail, [=](Testbed& bed, Route /*route*/) {
      bed.start(kMixed);
      bed.wiring.cut(0, cut);
      bed.pass_time(5s);
      bed.wiring.repair(0, cut);
      const Time repaired = read_clock();
      bed.await_traffic();
      expect_within(kFailback, read_clock() - repaired, "resuming");
    });
  }
  trials.run(6);
}

TEST(random_cuts_lose_nothing_and_leak_nothing) {
  static constexpr Load kMany{.sizes = {8, 20'000, 100'000, kLarge}, .copies = 2};
  uint32_t seed = 4 * chosen_number("TEST_SEED").value_or(0);
  Trials trials;
  for (const char* nics : {"rail0+rail1+rail2", "rail0+rail1,rail2"}) {
    const Setup setup{.rails = 3, .megabits = 50, .nics = nics, .path_timeout = 200ms};
    add_by_both_routes(trials, nics, setup, [seed](Testbed& bed, Route route) {
      bed.start(kMany);
      bed.cut_at_random(seed + route, sanitized() ? 10 : 40);
      bed.await_traffic();
      bed.drain();
      bed.on_both([](Job& job) { job.close(); });
      bed.on_both([](Job& /*job*/) {
        cli::poll_until("waiting for the queue pairs to go", [deadline = read_clock() + 20s] {
          const auto left = std::ranges::count_if(
              standin::queue_pairs(), [](const auto& pair) { return !pair.destroyed && !pair.to_itself(); });
          expect(read_clock() < deadline, "{} queue pairs outlive their connections", left);
          return left == 0;
        });
      });
    });
    seed += 2;
  }
  trials.run(4);
}

TEST_EACH(abort_in_mid_write_harms_no_other_connection, 4) {
  use_route(_i % 2 == 0 ? kNative : kShim, "lo");
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  // A busy machine that holds up the NIC's thread must not add a warning.
  setenv("BRAID_PATH_TIMEOUT", "5s", 1);
  run_pair([sender_aborts = _i < 2](const cli::Channel& peer, bool leads) {
    Rank rank;
    Bystanders bystanders(rank.context, peer, leads);
    for (const bool reused : {false, true})
      bystanders.watch_abort(connect(rank.context, peer, leads), 4 << 20, leads == sender_aborts, reused);
    bystanders.finish();
    expect_only_mrc();
  });
}

}  // namespace
}  // namespace braid::test
