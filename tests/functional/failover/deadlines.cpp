// Total loss is an error in good time. Nothing else is: not a slow rail, a late peer or an idle connection.
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "functional/failover/harness/testbed.h"
#include "suite.h"

namespace braid::test {
namespace {

constexpr Setup kImpatient{.megabits = 80, .path_timeout = 500ms, .peer_timeout = 3s};
/// Long enough for any deadline that was wrongly set to have passed.
constexpr Duration kBeyondTheDeadline = kImpatient.peer_timeout + 1500ms;
constexpr Load kMixed;
constexpr Load kWestward{.eastward = false};

void cut_all(Testbed& bed, Cut cut) {
  for (int rail = 0; rail < bed.wiring.rails(); ++rail) bed.wiring.cut(rail, cut);
}

void expect_warning(Testbed& bed, Side side, std::initializer_list<std::string_view> words) {
  const auto has_all = [&](const std::string& line) {
    return std::ranges::all_of(words, [&](std::string_view word) { return line.find(word) != std::string::npos; });
  };
  // A host that is held up may hear that the other has given up, or find other requests open.
  if (std::ranges::none_of(bed.host(side).warnings_with(""), has_all)) {
    fail_unless_held_up(
        formatted("the {} gave no warning about \"{}\" with all that it must name", name_of(side), *words.begin()));
  }
}

void lose_everything(const Load& load, Cut cut, bool only_receives, bool vanishes) {
  Testbed bed(kImpatient);
  bed.start(load);
  if (only_receives) {
    bed.on_both([](Job& job) { job.hold(true); });
    bed.pass_time(500ms);
  }
  bed.on_both([](Job& job) { job.allow_errors(); });
  const Time cutting = read_clock();
  cut_all(bed, cut);
  const Time cut_off = read_clock();
  if (vanishes) bed.host(kWest).kill();

  for (const Side side : kSides) {
    if (!bed.host(side).running()) continue;
    const Gauges& gauges = bed.host(side).gauges();
    bed.await("every open request to fail", [&] { return gauges.settled.load(); });
    // The peer was last heard a little before the cut, unless it was starved just then.
    const Duration first = gauges.first_error.load() - cutting;
    if (first <= kImpatient.peer_timeout - 1s)
      fail_unless_held_up(formatted("the {} gave up after {:.2f} s", name_of(side), seconds(first)));
    expect_within(kImpatient.peer_timeout + kImpatient.path_timeout + 500ms, gauges.last_error.load() - cut_off,
                  formatted("the {}'s error", name_of(side)));
    expect_warning(bed, side, {"BRAID_PEER_TIMEOUT", "east/", "west/"});
  }
  bed.dismiss();
}

TEST(both_ends_fail_at_the_peer_timeout_when_all_rails_stay_cut) {
  Trials trials;
  for (const Cut cut : {Cut::down_at_east, Cut::loses_westward}) {
    trials.add_with_each_mover(formatted("westward traffic, {}", name_of(cut)),
                               [=] { lose_everything(kWestward, cut, false, false); });
  }
  trials.add_with_each_mover("loses all", [] { lose_everything(kMixed, Cut::loses_all, false, false); });
  trials.add_with_each_mover("only receives", [] { lose_everything(kMixed, Cut::loses_all, true, false); });
  trials.run(8);
}

TEST(vanished_host_is_an_error_at_the_peer_timeout) {
  Trials trials;
  trials.add_in_each_mode("in traffic", [] { lose_everything(kMixed, Cut::loses_all, false, true); });
  trials.add_in_each_mode("only receives", [] { lose_everything(kMixed, Cut::loses_all, true, true); });
  trials.run(8);
}

void close_while_cut_off(Duration after) {
  Testbed bed({.megabits = 80, .path_timeout = 500ms});
  bed.start(kMixed);
  cut_all(bed, Cut::loses_all);
  bed.pass_time(after);
  const Time began = read_clock();
  bed.on_both([](Job& job) { job.close(); });
  expect_within(1s, read_clock() - began, "closing");
  bed.dismiss();
}

TEST(close_waits_for_no_peer_that_is_cut_off) {
  Trials trials;
  trials.add_in_each_mode("before the paths time out", [] { close_while_cut_off(100ms); });
  trials.add_in_each_mode("while the paths are rebuilt", [] { close_while_cut_off(1500ms); });
  trials.run(8);
}

void finish_with_no_failover(Testbed& bed) {
  bed.await_traffic();
  bed.drain();
  bed.expect_no_failover();
  bed.dismiss();
}

void stop_and_continue(Side stopped) {
  Testbed bed(kImpatient);
  bed.start(kWestward);
  if (bed.count_warnings("stalled") > 0) fail_unless_held_up("there was a stall before the peer was stopped");
  const Time began = read_clock();
  bed.host(stopped).signal(SIGSTOP);
  bed.pass_time(kBeyondTheDeadline);
  // The plugin does not count time in which it did not run, and a third report is due after 6 s.
  if (bed.count_warnings("stalled") == 0) fail_unless_held_up("the stall was not reported");
  if (read_clock() - began > kBeyondTheDeadline + 1s) fail_unless_held_up("the test itself was held up");
  const char* waiting = stopped == kWest ? "oldest send has waited" : "oldest receive has waited";
  expect_warning(bed, other(stopped), {"stalled", "east/rail0+rail1", "west/rail0+rail1", waiting});
  if (bed.count_warnings("stalled") > 2) fail_unless_held_up("the stall was reported more often than its age doubled");
  bed.host(stopped).signal(SIGCONT);
  finish_with_no_failover(bed);
}

TEST(stopped_peer_is_reported_and_waited_for) {
  Trials trials;
  trials.add_in_each_mode("the receiver", [] { stop_and_continue(kWest); });
  trials.add_in_each_mode("the sender", [] { stop_and_continue(kEast); });
  trials.run(8);
}

/// The west makes no call at all for a while: at the start, so with nothing posted, or else in mid-transfer.
void come_late(bool at_the_start) {
  Testbed bed(kImpatient);
  if (!at_the_start) bed.start(kMixed);
  bed.on(kWest, [](Job& job) { job.polls = false; });
  if (at_the_start) bed.on_both([](Job& job) { job.open(kMixed); });
  bed.pass_time(kBeyondTheDeadline);
  bed.on(kWest, [](Job& job) { job.polls = true; });
  finish_with_no_failover(bed);
}

void connect_late(Side late) {
  Testbed bed(kImpatient);
  bed.on_both([late](Job& job) {
    const auto poll = [&](const auto& attempt) {
      if (job.side == late) std::this_thread::sleep_for(kBeyondTheDeadline);
      std::shared_ptr<cli::Comm> comm;
      while (!(comm = attempt())) std::this_thread::sleep_for(2ms);
      return comm;
    };
    End end{.sends = job.side == kEast};
    if (end.sends) {
      cli::Dialer dialer(job.context(), 0, job.peer.receive<cli::Handle>());
      end.comm = poll([&] { return dialer.try_connect(); });
    } else {
      cli::Listener listener(job.context(), 0);
      job.peer.send(listener.handle);
      end.comm = poll([&] { return listener.try_accept(); });
    }
    Stream stream(end, kLarge, 2);
    while (!stream.step()) std::this_thread::sleep_for(2ms);
    job.peer.meet();
  });
  bed.expect_no_failover();
  bed.dismiss();
}

TEST(late_peer_is_never_an_error) {
  Trials trials;
  trials.add_in_each_mode("late to post", [] { come_late(true); });
  trials.add(0, "late to connect", [] { connect_late(kEast); });
  trials.add(0, "late to accept", [] { connect_late(kWest); });
  trials.add_in_each_mode("late to poll", [] { come_late(false); });
  trials.run(10);
}

void idle_behind_a_firewall(int rails, Duration idle) {
  Setup setup = kImpatient;
  setup.rails = rails;
  setup.nics = rails == 1 ? "rail0" : "rail0+rail1";
  Testbed bed(setup);
  bed.start(kMixed);
  bed.drain();
  bed.pass_time(500ms);
  bed.wiring.forget_connections();
  bed.pass_time(idle);
  bed.on_both([](Job& job) { job.release(); });
  bed.await_traffic();
  report(formatted("the pause took {:.2f} s", seconds(bed.longest_pause())));
  bed.finish();
}

TEST(idle_connection_that_a_middlebox_forgot_still_works) {
  if (on_libfabric()) return skip_part("libfabric's tcp provider keeps a connection that a firewall has forgotten");
  Trials trials;
  trials.add_in_each_mode("one rail", [] { idle_behind_a_firewall(1, kBeyondTheDeadline); });
  trials.add_in_each_mode("two rails, just forgotten", [] { idle_behind_a_firewall(2, 0s); });
  trials.run(8);
}

/// A chunk of the default size takes several path timeouts to cross the slowest of these.
void crawl(double first_megabits, double second_megabits, int queue_ms) {
  constexpr Setup kDefaults{.chunk_size = ""};
  Testbed bed(kDefaults);
  bed.start({.sizes = {kSmall, 1'100'000}});
  bed.wiring.shape(0, first_megabits, queue_ms);
  bed.wiring.shape(1, second_megabits, queue_ms);
  bed.pass_time(5s);
  // These rails drop packets, and now and then TCP backs off on all streams at once, for a whole path timeout.
  if (bed.count_warnings("is down") > 0) fail_unless_held_up("a slow rail was taken for dead");
  // A new queue drops all that the old one held, so from here on a silence is real.
  for (const int rail : {0, 1}) bed.wiring.shape(rail, kDefaults.megabits);
  // TCP may keep to the old speed for a long while.
  bed.drain(150s);
  bed.dismiss();
}

TEST(slow_or_saturated_rail_is_not_taken_for_dead) {
  Trials trials;
  trials.add_with_each_mover("long queues", [] { crawl(20, 20, 400); });
  trials.add_with_each_mover("rail0 slow", [] { crawl(1, 80, 100); });
  trials.add_with_each_mover("rail1 slow", [] { crawl(80, 1, 100); });
  trials.add_with_each_mover("both slow", [] { crawl(5, 5, 100); });
  trials.run(8);
}

// Their queues hold a dozen packets, so every stream on them loses some.
TEST(rails_that_crawl_are_not_taken_for_dead) {
  Trials trials;
  trials.add_in_each_mode("", [] { crawl(1, 1, 100); });
  trials.run(4);
}

void confine_to_one_cpu() {
  cpu_set_t cpus;
  expect(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "cannot read the CPU affinity");
  int first = 0;
  while (!CPU_ISSET(first, &cpus)) ++first;
  CPU_ZERO(&cpus);
  CPU_SET(first, &cpus);
  expect(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "cannot set the CPU affinity");
}

// The trials all choose the same CPU, so each thread of a host competes with some thirty others.
TEST(overloaded_cpu_causes_no_failover) {
  Trials trials;
  trials.add_in_each_mode("", [] {
    confine_to_one_cpu();
    Testbed bed({.megabits = 1000});
    bed.start(kMixed);
    std::vector<std::jthread> hogs(6);
    for (std::jthread& hog : hogs) {
      hog = std::jthread([](const std::stop_token& stop) {
        while (!stop.stop_requested()) continue;
      });
    }
    bed.pass_time(4s);
    hogs.clear();
    finish_with_no_failover(bed);
  });
  trials.run(4);
}

}  // namespace
}  // namespace braid::test
