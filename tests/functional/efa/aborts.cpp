// Ranks that abort, close, exit and fork, on healthy NICs.
#include <sys/wait.h>

#include <csignal>
#include <ctime>
#include <thread>

#include "functional/efa/device.h"
#include "functional/efa/traffic.h"
#include "functional/harness/abort_in_turn.h"
#include "functional/harness/bystanders.h"

namespace braid::test {
namespace {

TEST_EACH(abort_in_mid_write_harms_no_other_connection, 2 * kGenerations.size()) {
  use_device(kGenerations[_i / 2]);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank("efa_0");
    Bystanders bystanders(rank.context, peer, leads);
    const bool aborts = leads == (_i % 2 == 0);
    bystanders.watch_abort(connect(rank.context, peer, leads), kReadBytes, aborts, true);
    bystanders.finish();
  });
}

TEST_EACH(ranks_abort_one_after_the_other_and_then_carry_on, 2) {
  use_device(_i == 0 ? "read" : "unsolicited");
  abort_in_turn("efa_0+efa_1", 6);
}

TEST_EACH(peer_that_exits_in_mid_write_is_an_error, 2 * kGenerations.size()) {
  use_device(kGenerations[_i / 2], {{"BRAID_PATH_TIMEOUT", "2s"}});
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank("efa_0");
    Stream stream(connect(rank.context, peer, leads), kReadBytes);
    stream.may_fail = true;
    while (!stream.step() && stream.done() < 3) std::this_thread::yield();
    if (leads == (_i % 2 == 0)) cli::vanish();
    finish(stream);
    expect(stream.error() == BRAID_NCCL_REMOTE_ERROR, "the result is {}", stream.error());
  });
}

/// Undoes any SIGSTOP of this process, at intervals.
void wake_at_intervals() {
  constexpr timespec kInterval{1, 500'000'000};
  constexpr itimerspec kTimes{kInterval, kInterval};
  sigevent event{.sigev_signo = SIGCONT, .sigev_notify = SIGEV_SIGNAL};
  timer_t timer{};
  expect(::timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && ::timer_settime(timer, 0, &kTimes, nullptr) == 0,
         "cannot set a timer");
}

// With the write mover a small message is reported sent once the NIC of a receiver that is stopped has it.
TEST_EACH(message_reported_sent_arrives_although_its_sender_ends_at_once, 4) {
  constexpr uint64_t kMessages = Stream::kDepth;
  use_device(_i == 0 ? "read" : kWritingGenerations[_i / 3]);
  run_pair([vanishes = _i == 2](const cli::Channel& peer, bool sends) {
    Rank rank("efa_0");
    Stream stream(connect(rank.context, peer, sends), 100, kMessages);
    stream.limit = 1;
    finish(stream);
    stream.limit = kMessages;
    if (!sends) wake_at_intervals();
    const auto other = static_cast<pid_t>(peer.swap(::getpid()));
    if (sends) ::kill(other, SIGSTOP);
    finish(stream);
    expect_no_warning();
    if (sends && vanishes) cli::vanish();
  });
}

TEST_EACH(fork_during_traffic_harms_neither_process, 2) {
  use_device(_i == 0 ? "read" : "unsolicited");
  run_alone([] {
    Rank rank("efa_0,efa_1");
    Traffic traffic(rank);
    const pid_t child = ::fork();
    if (child == 0) std::exit(0);
    traffic.lap();
    int status = -1;
    expect(::waitpid(child, &status, 0) == child && status == 0, "the child ended with status {}", status);
    traffic.lap();
    traffic.drain();
  });
}

}  // namespace
}  // namespace braid::test
