// Peers that are late, stopped or out of reach: which are waited for, which are errors, and what is said.
#include "suite.h"
#include "unit/sim/load.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;

NodeSpec impatient() {
  NodeSpec spec{.nics = 2, .rails = true};
  spec.config.peer_timeout = 10s;
  return spec;
}

TEST_EACH(total_loss_is_an_error_at_both_ends_at_the_peer_timeout, 2) {
  Load load(impatient());
  const Stream& stream = load.connect(Plan::uniform(2, 4096));
  if (_i == 0) {
    for (const size_t nic : {0, 1}) load.world.cuts.cut(address_of(0, nic));
  } else {
    // The control link still works.
    load.hazards.move_frame = load.hazards.write_chunk = 0;
  }
  const Time start = load.world.now;
  load.run(9900ms);
  ck_assert(stream.sender().active() && stream.receiver().active());
  ck_assert(!load.finish(stream) && load.world.now - start < 10500ms);
  ck_assert(failed_with(stream.sender(), Fault::remote, "host0/eth and host1/eth: no answer for 10 s while sending"));
  ck_assert(failed_with(stream.sender(), Fault::remote, "eth0 10.0.0.1 to eth0 10.0.0.2"));
  ck_assert(failed_with(stream.receiver(), Fault::remote, "host1/eth and host0/eth: no answer for 10 s while receiv"));
}

TEST(late_peer_is_never_an_error_or_a_warning) {
  Load load(impatient());
  const Stream& stream = load.connect(Plan::uniform(2, 4096));
  stream.receiver().step();
  load.wait(100s);
  ck_assert(load.finish(stream));
  ck_assert(Load::warnings().empty());
}

TEST(stopped_peer_is_reported_and_waited_for) {
  Load load(impatient());
  const Stream& stream = load.connect(Plan::uniform(2, 4096));
  load.b.stopped = true;
  load.run(100s);
  ck_assert_uint_eq(Load::logged("host0/eth -> host1/eth: stalled, the oldest send has waited 3.0 s; host1 is up, but"),
                    1);
  ck_assert_uint_le(load.world.switchboard.open_links(), 200);
  load.b.stopped = false;
  ck_assert(load.finish(stream));
  load.wait(2s);
  ck_assert_uint_eq(Load::logged("is down"), 0);
  ck_assert_uint_eq(Load::logged("moving again"), 1);
  ck_assert_uint_le(load.world.switchboard.open_links(), 4);
}

TEST(stopped_peer_whose_host_then_vanishes_is_an_error) {
  Load load(impatient());
  const Stream& stream = load.connect(Plan::uniform(2, 4096));
  load.b.stopped = true;
  load.run(30s);
  for (const size_t nic : {0, 1}) load.world.cuts.cut(address_of(1, nic));
  load.run(13s);
  ck_assert(failed_with(stream.sender(), Fault::remote, "host1 cannot be reached"));
}

TEST(peer_that_closes_and_vanishes_before_its_last_frames_is_an_error) {
  NodeSpec spec = impatient();
  spec.mover = Mover::tagged;
  Load load(spec);
  const Stream& stream = load.connect(Plan::uniform(2, 4096));
  load.hazards.move_frame = 0;
  stream.receiver().step();
  load.wait(10ms);
  stream.receiver().close();
  load.wait(50ms);
  for (const size_t nic : {0, 1}) load.world.cuts.cut(address_of(1, nic));
  load.wait(2s);
  load.run(13s);
  ck_assert_msg(failed_with(stream.sender(), Fault::remote, "host1 cannot be reached"), "%s",
                stream.sender().describe().c_str());
}

TEST_EACH(peer_that_has_acknowledged_a_leave_sends_nothing_more_and_then_gets_an_error, 4) {
  Pair pair({.mover = _i % 2 == 0 ? Mover::write : Mover::tagged, .standbys = 1});
  const Stream& stream = pair.connect(Plan::uniform(100'000, 5000));
  pair.run(20ms);
  Node& leaver = _i < 2 ? pair.a : pair.b;
  Caller& other = _i < 2 ? stream.receiver() : stream.sender();
  leaver.enter().leave();
  ck_assert(leaver.enter().awaits_receipt());
  pair.wait_until([&] { return other.step(), !leaver.enter().awaits_receipt(); });
  const size_t posts = pair.tally.frames + pair.tally.chunks;
  pair.wait_until([&, end = pair.world.now + 2s] { return other.step(), pair.world.now >= end; });
  ck_assert_uint_eq(pair.tally.frames + pair.tally.chunks, posts);
  leaver.kill();
  pair.wait_until([&] { return other.step(), !other.active(); });
  ck_assert(failed_with(other, Fault::remote, "has exited, destroyed its communicator"));
}

TEST(process_that_runs_in_fits_blames_no_path) {
  Load load(impatient());
  for (int fit = 0; fit < 200; ++fit) {
    Node& node = load.world.dice.chance(50) ? load.a : load.b;
    node.stopped = !node.stopped;
    load.keep_busy(1ms * load.world.dice.between(1, 1500));
  }
  ck_assert_uint_eq(Load::logged("is down"), 0);
}

TEST(peer_that_gave_this_end_up_is_an_error_and_can_be_connected_to_again) {
  Load load(impatient());
  const Stream& old = load.connect(Plan::uniform(1, 4096));
  for (const size_t nic : {0, 1}) load.world.cuts.cut(address_of(0, nic));
  load.wait_until([&] {
    old.sender().step();
    return !old.sender().active();
  });
  load.world.switchboard.forget_links(false);
  load.world.cuts.repair_all();
  ck_assert(load.finish(load.add(Plan::uniform(2, 4096))));
  ck_assert(!load.finish(old));
}

TEST(paths_that_fail_as_fast_as_they_are_rebuilt_still_meet_the_deadline) {
  Load load(impatient());
  const Stream& stream = load.connect(Plan::uniform(1, 4096));
  load.hazards.write_chunk = 0;
  const Time start = load.world.now;
  while (stream.sender().active() && load.world.now - start < 11s) {
    load.run();
    load.world.fabric.break_path(Path::Role::sending, Fabric::Told::this_end, true);
  }
  ck_assert(failed_with(stream.sender(), Fault::remote, "host1 answers, but data does not get through"));
  ck_assert_uint_gt(Load::logged("stalled"), 0);
}

TEST(control_link_that_carries_only_small_letters_meets_the_deadline) {
  Load load(impatient());
  load.world.switchboard.chokes_on_fences = true;
  const Stream& stream = load.add(Plan::uniform(1, 4096));
  load.run(11s);
  ck_assert(failed_with(stream.sender(), Fault::remote, "MTU"));
}

TEST(one_chunk_may_take_longer_than_the_peer_timeout_while_it_moves) {
  NodeSpec spec = impatient();
  spec.mover = Mover::tagged;
  Load load(spec);
  const Stream& stream = load.connect(Plan::uniform(1, 200'000));
  load.hazards.piece_bytes = 2;
  const Time start = load.world.now;
  ck_assert(load.finish(stream) && load.world.now - start > 12s);
  ck_assert(Load::warnings().empty());
}

TEST(refusal_at_one_address_is_no_death_while_another_answers) {
  Load load(impatient());
  load.keep_busy(300ms);
  load.world.switchboard.rejecting.insert(address_of(1, 0));
  load.world.switchboard.forget_links(true);
  ck_assert(load.keep_busy(3s) < 300ms);
}

TEST(caller_that_hangs_up_before_its_hello_leaves_no_warning) {
  Load load(impatient());
  Handle handle;
  load.b.listen(handle);
  const auto stranger = load.world.switchboard.open(5, load.a.enter().identity().nics);
  const LinkId link = stranger->dial({}, handle.addresses[0], {.to_context = handle.context, .from_context = 5});
  load.wait();
  stranger->close(link);
  load.wait(20s);
  ck_assert(Load::warnings().empty());
}

TEST(idle_peers_say_nothing_on_the_control_link) {
  Load load(impatient());
  ck_assert(load.finish(load.connect(Plan::uniform(2, 4096))));
  load.wait();
  const size_t packets = load.world.switchboard.packets;
  load.wait(100s);
  ck_assert_uint_eq(load.world.switchboard.packets, packets);
}

}  // namespace
}  // namespace braid::sim
