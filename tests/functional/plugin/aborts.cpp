// An abort, a death or an exit ends the connections that it must, and no others.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "base/clock.h"
#include "base/descriptor.h"
#include "cli/driver/children.h"
#include "functional/harness/abort_in_turn.h"
#include "functional/harness/bystanders.h"
#include "functional/harness/rank.h"
#include "suite.h"

namespace braid::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBulk = 4 << 20;
/// More than the sockets at both ends hold, so it cannot cross in one go.
constexpr size_t kVictim = 12 << 20;

/// Each mode runs twice: with messages in many chunks, and in one, so that the abort falls inside a chunk.
void abort_in_mid_write(int run, bool sender_aborts) {
  use_mode(run % kModes);
  setenv("BRAID_CHUNK_SIZE", run < kModes ? "256K" : "16M", 1);
  // A busy machine can take so long over one such message that a stall is rightly reported.
  setenv("BRAID_PATH_TIMEOUT", "10s", 1);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank;
    Bystanders bystanders(rank.context, peer, leads);
    const bool aborts = leads == sender_aborts;
    // A sender cannot see how far its message has got, but its log tells whether a chunk was in flight.
    const auto hit = [&] {
      const bool here = !aborts || !leads || count_info_lines("(a connection was aborted)") > 0;
      return peer.swap(here) && here;
    };
    for (int round = 0; round < 2 || !hit(); ++round) {
      expect(round < 20, "no abort came while a chunk was in flight");
      bystanders.watch_abort(connect(rank.context, peer, leads), kVictim, aborts, round % 2 == 1);
    }
    bystanders.finish();
    expect_no_warning();
  });
}

TEST_EACH(sender_aborting_in_mid_write_harms_no_other_connection, 2 * kModes) { abort_in_mid_write(_i, true); }

TEST_EACH(receiver_aborting_in_mid_write_harms_no_other_connection, 2 * kModes) { abort_in_mid_write(_i, false); }

// A worker posts a tagged receive some time after its grant has left. The provider acknowledges a small message that
// comes first, and keeps it in a buffer of the endpoint, which an abort then closes.
TEST_EACH(small_messages_outlive_the_endpoint_that_acknowledged_them, kModes) {
  use_mode(_i);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank;
    Bystanders bystanders(rank.context, peer, leads, {1000, 1001, 1002, 1003, 1004, 1005, 1006, 1007});
    // The last mode has both tags and workers.
    std::deque<Stream> victims;
    for (int i = 0; i < (_i == kModes - 1 ? 200 : 20); ++i) victims.emplace_back(connect(rank.context, peer, leads), 8);
    for (; !leads && !victims.empty(); victims.pop_front()) {
      victims.front().leave_request_open();
      bystanders.run_for(3 * Stream::kDepth);
    }
    bystanders.finish();
  });
}

struct Death {
  std::atomic<bool> noticed;
  std::atomic<bool> child_has_left;
};

/// The leader survives, with a connection to itself that must go on working.
void lose_peer(const cli::Channel& peer, bool leads, Death& death) {
  Rank rank;
  Stream forwards(connect(rank.context, peer, leads), kBulk);
  Stream backwards(connect(rank.context, peer, !leads), kBulk + 1);
  // Nothing is in flight on this one, so only the control link can tell of the death.
  Stream unanswered(connect(rank.context, peer, !leads), 8, leads ? 1 : 0);
  if (!leads) {
    cli::poll_until("moving messages", [&] {
      forwards.step();
      backwards.step();
      return forwards.done() > 0 && backwards.done() > 0;
    });
    // A data loader's child outlives its parent in the same way, with copies of every descriptor.
    if (!sanitized() && fork() == 0) {
      for (const Time end = read_clock() + 20s; !death.noticed && read_clock() < end;)
        std::this_thread::sleep_for(10ms);
      death.child_has_left = !death.noticed;
      cli::vanish();
    }
    cli::vanish();
  }

  const auto [out, in] = connect_to_self(rank.context);
  forwards.may_fail = backwards.may_fail = unanswered.may_fail = true;
  finish(forwards, backwards, unanswered);
  death.noticed = true;
  for (const Stream* stream : {&forwards, &backwards, &unanswered})
    expect(stream->error() == BRAID_NCCL_REMOTE_ERROR, "the peer's death gave result {}", stream->error());
  finish(Stream(out, kBulk, 2), Stream(in, kBulk, 2));
}

// tests/unit holds it to a second, on a virtual clock.
TEST_EACH(dead_peer_is_an_error_although_its_child_lives, kModes) {
  use_mode(_i);
  const cli::Shared<Death> death;
  run_pair([&](const cli::Channel& peer, bool leads) { lose_peer(peer, leads, *death); });
  ck_assert(death->noticed && !death->child_has_left);
}

/// A job that never closes anything.
struct Careless {
  void step() {
    sender.step();
    receiver.step();
  }

  Rank rank;
  std::array<End, 2> ends = connect_to_self(rank.context);
  Stream sender{ends[0], kBulk};
  Stream receiver{ends[1], kBulk};
};

Careless& start_careless_job() {
  static auto* const job = new Careless;
  cli::poll_until("moving messages", [] {
    job->step();
    return job->receiver.done() > 0;
  });
  return *job;
}

TEST_EACH(ranks_abort_one_after_the_other_and_then_carry_on, kModes) {
  use_mode(_i);
  abort_in_turn("lo", 4);
}

TEST_EACH(process_exits_with_messages_in_flight, kModes) {
  use_mode(_i);
  run_alone(start_careless_job);
}

TEST_EACH(process_exits_while_another_thread_polls, kModes) {
  use_mode(_i);
  run_alone([] {
    // Registered before the plugin is loaded, so it runs after the plugin's own handlers, and the thread sees their
    // work.
    std::atexit([] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); });
    Careless& job = start_careless_job();
    job.sender.may_fail = job.receiver.may_fail = true;
    std::thread([&job] {
      for (;;) job.step();
    }).detach();
  });
}

}  // namespace
}  // namespace braid::test
