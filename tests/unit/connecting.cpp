// Setting up connections, and refusing those that cannot work.
#include "suite.h"
#include "unit/sim/pair.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;
using State = Caller::State;

void await_refusal(Pair& pair, const Stream& stream) {
  pair.run_until([&] { return !stream.sender().active(); });
}

TEST(grant_that_overtakes_the_accept_is_kept) {
  Pair pair({.mover = Mover::tagged});
  ck_assert(pair.finish(pair.connect(Plan::uniform(1, 100))));
  const Stream& stream = pair.add(Plan::uniform(1, 100));
  stream.sender().step();
  // With no control_thread, the sender polls its paths but does not read the control link.
  pair.a.stopped = true;
  for (int i = 0; i < 50; ++i) {
    pair.world.step();
    stream.sender().step();
    stream.receiver().step();
  }
  ck_assert(stream.sender().state() == State::connecting && stream.receiver().state() == State::running);
  pair.a.stopped = false;
  ck_assert(pair.finish(stream));
}

TEST(ends_that_dial_each_other_at_once_both_connect) {
  Pair pair;
  const Stream& there = pair.add(Plan::uniform(3, 5000));
  const Stream back(pair.world, pair.b, pair.a, Plan::uniform(3, 5000));
  there.sender().step();
  back.sender().step();
  pair.run_until([&] {
    back.sender().step();
    back.receiver().step();
    return !back.sender().active() && !back.receiver().active();
  });
  ck_assert(back.finished() && pair.finish(there));
}

TEST(handle_of_closed_listener_is_refused_and_harms_no_other_connection) {
  Pair pair;
  const Stream& bystander = pair.connect(Plan::uniform(500, 5000));
  const Stream& stale = pair.add(Plan::uniform(1, 1));
  stale.receiver().close();
  await_refusal(pair, stale);
  ck_assert(failed_with(stale.sender(), Fault::remote, "stale"));
  ck_assert(pair.finish(bystander));
}

TEST(handle_of_dead_process_is_refused) {
  Pair pair;
  const Stream& stream = pair.add(Plan::uniform(1, 1));
  pair.b.kill();
  await_refusal(pair, stream);
  ck_assert(failed_with(stream.sender(), Fault::remote, "host1 cannot be reached"));
  ck_assert(pair.world.now < Time(1s));
  ck_assert(pair.a.enter().unused());
}

TEST(handle_of_other_wire_version_is_refused_and_harms_no_other_connection) {
  Pair pair;
  const Stream& bystander = pair.connect(Plan::uniform(500, 5000));
  Stream& other = pair.add(Plan::uniform(1, 1));
  other.handle().version = pair.world.switchboard.handshake_version = kWireVersion + 1;
  ck_assert(!pair.finish(other));
  ck_assert(failed_with(other.sender(), Fault::usage, "host0/eth and host1: they speak wire versions"));
  ck_assert(failed_with(other.receiver(), Fault::usage, "host1/eth and host0: they speak wire versions"));
  ck_assert(pair.finish(bystander));
}

TEST(ends_with_different_movers_both_say_so) {
  Pair pair({.mover = Mover::write}, {.mover = Mover::tagged});
  const Stream& stream = pair.add(Plan::uniform(1, 1));
  ck_assert(!pair.finish(stream));
  ck_assert(failed_with(stream.sender(), Fault::usage, "BRAID_MOVER"));
  ck_assert(failed_with(stream.receiver(), Fault::usage, "BRAID_MOVER"));
}

TEST(connect_to_silent_peer_fails_after_the_peer_timeout) {
  Pair pair;
  const Stream& stream = pair.add(Plan::uniform(1, 1));
  pair.b.stopped = true;
  await_refusal(pair, stream);
  ck_assert(failed_with(stream.sender(), Fault::remote, "while connecting"));
  ck_assert(pair.world.now >= Time(120s) && pair.world.now < Time(121s));
}

TEST(idle_connection_outlives_the_peer_timeout_and_sends_nothing) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(1, 5000));
  const size_t frames = pair.tally.frames;
  pair.wait(150s);
  ck_assert_uint_eq(pair.tally.frames, frames);
  ck_assert(pair.finish(stream));
}

}  // namespace
}  // namespace braid::sim
