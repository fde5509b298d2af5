// A message that `test` has reported sent arrives, whatever its sender does next. Only an abort may drop it.
#include <csignal>
#include <cstdlib>
#include <thread>

#include "functional/failover/harness/testbed.h"
#include "suite.h"

namespace braid::test {
namespace {

/// The write mover's, in which a small send needs nothing of its receiver.
constexpr int kWrites = 0;
constexpr int kWritesWithWorkers = 2;
/// They fit the receiver's unexpected queue, and far more than fill its posted receives.
constexpr uint64_t kLastMessages = 40;
/// Beyond the time for which a close waits.
constexpr Duration kLongStop = 4s;

struct Ending {
  const char* name;
  void (*end)(Job& job);
};
constexpr Ending kCloseAndStay{"closes", [](Job& job) { job.close(); }};
constexpr Ending kCloseAndExit{"closes and exits", [](Job& job) { job.close(), std::exit(0); }};
constexpr Ending kCloseAndVanish{"closes and vanishes", [](Job& job) { job.close(), std::_Exit(0); }};
constexpr Ending kExit{"exits with all open", [](Job& /*job*/) { std::exit(0); }};
constexpr Ending kExitWhileClosing{"exits while it closes", [](Job& job) {
                                     std::thread([&job] { job.close(); }).detach();
                                     std::this_thread::sleep_for(200ms);
                                     std::exit(0);
                                   }};

/// The east has its last messages reported sent, although `obstruct` keeps them from the west.
void send_last_messages(Testbed& bed, const Load& load, const std::function<void()>& obstruct) {
  bed.start(load);
  bed.drain();
  bed.on(kWest, [](Job& job) { job.extend(kLastMessages); });
  obstruct();
  bed.on(kEast, [](Job& job) { job.extend(kLastMessages); });
}

void send_one_way(Testbed& bed, const std::function<void()>& obstruct) {
  send_last_messages(bed, {.sizes = {kSmall}, .eastward = false}, obstruct);
  bed.await("the last sends", [&] { return bed.host(kEast).gauges().settled.load(); });
}

/// A stream of the west's that fails ends the trial.
void expect_arrival(Testbed& bed) {
  bed.await("the last messages", [&] { return bed.host(kWest).gauges().settled.load(); });
  expect(bed.count_warnings("may not have arrived") == 0, "the sender gave messages up");
  bed.dismiss();
}

void end_while_receiver_is_stopped(const Ending& ending) {
  Testbed bed({});
  send_one_way(bed, [&] { bed.host(kWest).signal(SIGSTOP); });
  bed.host(kEast).order([end = ending.end](Job& job) { end(job); });
  // NCCL aborts by the same calls, so a close must return although the receiver stays stopped.
  if (&ending == &kCloseAndStay) bed.await("the close", [&] { return !bed.host(kEast).busy(); });
  bed.pass_time(kLongStop);
  bed.host(kWest).signal(SIGCONT);
  expect_arrival(bed);
}

TEST(last_messages_reach_a_receiver_that_was_stopped) {
  Trials trials;
  for (const Ending* ending : {&kCloseAndStay, &kCloseAndExit, &kExit, &kExitWhileClosing})
    trials.add(kWrites, ending->name, [=] { end_while_receiver_is_stopped(*ending); });
  trials.run(4);
}

void end_just_after_a_cut(const Ending& ending) {
  Testbed bed({});
  send_one_way(bed, [&] {
    // Small messages take whichever rail came up first.
    bed.wiring.cut(bed.wiring.bytes_received(kWest, 0) > bed.wiring.bytes_received(kWest, 1) ? 0 : 1, Cut::loses_all);
  });
  if (bed.host(kWest).gauges().settled) fail_unless_held_up("the messages did not travel by the rail that was cut");
  bed.host(kEast).order([end = ending.end](Job& job) { end(job); });
  expect_arrival(bed);
}

TEST(last_messages_fail_over_after_their_sender_has_ended) {
  Trials trials;
  for (const Ending* ending : {&kCloseAndVanish, &kCloseAndExit, &kExit, &kExitWhileClosing})
    trials.add(kWritesWithWorkers, ending->name, [=] { end_just_after_a_cut(*ending); });
  trials.run(4);
}

void abort_while_cut_off(const Ending& ending) {
  Testbed bed({.rails = 1, .nics = "rail0"});
  send_last_messages(bed, {.sizes = {kSmall}}, [&] { bed.wiring.cut(0, Cut::loses_all); });
  bed.pass_time(200ms);
  bed.on(kWest, [](Job& job) { job.allow_errors(); });
  bed.host(kEast).order([end = ending.end](Job& job) { end(job); });
  bed.await("the sender to exit", [&] { return !bed.host(kEast).running(); });
  expect(
      bed.host(kEast).warnings_with("east/rail0 -> west/rail0: messages that were reported sent may not").size() == 1,
      "the sender did not say what it dropped");
  bed.wiring.repair(0, Cut::loses_all);
  // The sender's kernel may still deliver them.
  const Gauges& west = bed.host(kWest).gauges();
  bed.await("the receiver to have them all or say so", [&] {
    return (west.settled && west.first_error.load() == Time()) ||
           !bed.host(kWest).warnings_with("east has exited").empty();
  });
  bed.dismiss();
}

TEST(abort_drops_the_last_messages_and_both_ends_say_so) {
  Trials trials;
  for (const Ending* ending : {&kCloseAndExit, &kExit})
    trials.add(kWrites, ending->name, [=] { abort_while_cut_off(*ending); });
  trials.run(2);
}

}  // namespace
}  // namespace braid::test
