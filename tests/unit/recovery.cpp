// Path faults, aborts and closes, each staged at the moment where it does most harm.
#include "suite.h"
#include "unit/sim/pair.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;
using State = Caller::State;
using Told = Fabric::Told;

constexpr size_t kLarge = 8192;

NodeSpec with_mover(int run) { return {.mover = run == 0 ? Mover::write : Mover::tagged}; }

/// Runs until a chunk has been written in part.
void stop_midway(Pair& pair) {
  pair.hazards.piece_bytes = 64;
  pair.run_until([&] { return pair.tally.bytes_written > 0; });
}

TEST_EACH(deregistered_source_is_read_no_more_and_bystander_loses_nothing, 2) {
  Pair pair(with_mover(_i));
  const Stream& aborted = pair.connect(Plan::uniform(2, kLarge));
  const Stream& bystander = pair.connect(Plan::uniform(4, kLarge));
  stop_midway(pair);
  aborted.sender().deregister();
  ck_assert(pair.finish(bystander));
  ck_assert(!pair.finish(aborted));
  ck_assert(failed_with(aborted.receiver(), Fault::remote, "host0 aborted"));
}

TEST_EACH(deregistered_buffer_is_written_no_more_and_bystander_loses_nothing, 2) {
  Pair pair(with_mover(_i));
  const Stream& aborted = pair.connect(Plan::uniform(2, kLarge));
  const Stream& bystander = pair.connect(Plan::uniform(4, kLarge));
  stop_midway(pair);
  aborted.receiver().deregister();
  ck_assert(pair.finish(bystander));
  ck_assert(!pair.finish(aborted));
  ck_assert(failed_with(aborted.sender(), Fault::remote, "host1 aborted"));
  aborted.receiver().check_memory();
}

// Where paths cannot be fenced, the receiver's NIC refuses the write, and that may outrun the control link.
TEST_EACH(refused_write_is_blamed_on_the_path_only_if_no_abort_follows, 2) {
  const bool aborts = _i == 0;
  NodeSpec spec;
  spec.config.fences = false;
  Pair pair(spec);
  const Stream& stream = pair.connect(Plan::uniform(2, kLarge));
  stop_midway(pair);
  pair.b.stopped = true;
  pair.world.fabric.break_path(Path::Role::sending, Told::this_end, true);
  pair.run(spec.config.drain_time / 2);
  if (aborts) stream.receiver().deregister();
  pair.b.stopped = false;
  pair.run(spec.config.drain_time);
  ck_assert(failed_with(stream.sender(), Fault::remote, aborts ? "host1 aborted" : "cannot fail over"));
  ck_assert_uint_eq(stream.sender().done(), 0);
}

TEST_EACH(late_chunks_of_closed_connection_leave_its_successor_alone, 2) {
  Pair pair(with_mover(_i));
  const Stream& first = pair.connect(Plan::uniform(2, kLarge));
  pair.hazards.report_arrival = 0;
  pair.run_until([&] { return first.sender().state() == State::finished; });
  first.receiver().close();
  first.sender().close();

  const Stream& second = pair.connect(Plan::uniform(2, kLarge));
  pair.hazards.report_arrival = 100;
  pair.hazards.write_chunk = 0;
  pair.run();
  ck_assert_uint_eq(second.receiver().done(), 0);
  pair.hazards.write_chunk = 100;
  ck_assert(pair.finish(second));
}

TEST_EACH(chunk_whose_completion_a_fence_swallowed_is_announced_and_not_sent_again, 2) {
  Pair pair(with_mover(_i));
  const Stream& stream = pair.connect(Plan().add({{0, kLarge, kLarge}, {1, kLarge, 2 * kLarge}}));
  pair.hazards.report_arrival = 0;
  pair.hazards.swallow = 100;
  pair.run_until([&] { return stream.sender().state() == State::finished; });
  const size_t chunks = pair.tally.chunks;
  pair.world.fabric.break_path(Path::Role::receiving, Told::this_end, true);
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(pair.tally.swallowed_arrivals, chunks);
  ck_assert_uint_eq(pair.tally.chunks, chunks);
}

TEST(chunk_that_a_dying_nic_acknowledged_is_sent_again) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(1, kLarge));
  pair.hazards.hollow_chunks = 1;
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(pair.tally.bytes_written, kLarge);

  // The doubt ends with that fence.
  const Stream& later = pair.connect(Plan::uniform(1, kLarge));
  pair.hazards.report_arrival = 0;
  pair.hazards.swallow = 100;
  pair.run_until([&] { return later.sender().state() == State::finished; });
  pair.world.fabric.break_path(Path::Role::receiving, Told::this_end, true);
  ck_assert(pair.finish(later));
}

TEST_EACH(finished_send_that_a_dying_nic_acknowledged_is_an_error_and_not_a_wrong_byte, 2) {
  Pair pair(with_mover(_i));
  const Stream& stream = pair.connect(Plan::uniform(1, 1024));
  pair.hazards.hollow_chunks = 1;
  ck_assert(!pair.finish(stream));
  ck_assert(failed_with(stream.receiver(), Fault::remote, "host1 lost a path after acknowledging"));
}

TEST(repair_waits_out_a_lack_of_room_for_paths) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(8, kLarge));
  pair.run_until([&] { return stream.sender().done() > 0; });
  pair.hazards.write_chunk = 0;
  const Stream& waiting = pair.connect(Plan::uniform(1, kLarge));
  pair.hazards.refuse_open = 50;
  for (int fault = 0; fault < 10; ++fault) {
    pair.world.fabric.break_path(Path::Role::sending, Told::both, true);
    pair.run();
  }
  pair.hazards.write_chunk = 100;
  ck_assert(pair.finish(stream) && pair.finish(waiting));
}

TEST_EACH(chunk_in_the_ledger_is_not_sent_again, 2) {
  Pair pair(with_mover(_i));
  const Stream& stream = pair.connect(Plan::uniform(1, 1024));
  pair.hazards.report_sent = 0;
  pair.hazards.swallow = 100;
  pair.run_until([&] { return stream.receiver().state() == State::finished; });
  pair.world.fabric.break_path(Path::Role::sending, Told::this_end, true);
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(pair.tally.chunks, 1);
}

TEST(only_the_missing_chunks_of_a_message_are_sent_after_a_fence) {
  NodeSpec spec;
  spec.config.path_queue_bytes = spec.chunk_bytes;
  Pair pair(spec);
  const Stream& stream = pair.connect(Plan::uniform(1, kLarge));
  pair.hazards.report_sent = 0;
  pair.hazards.swallow = 100;
  pair.run();
  ck_assert_uint_eq(pair.tally.bytes_written, spec.chunk_bytes);
  pair.world.fabric.break_path(Path::Role::sending, Told::this_end, true);
  pair.wait();
  pair.hazards.report_sent = 100;
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(pair.tally.bytes_written, kLarge);
}

TEST_EACH(one_fault_costs_one_fence_of_each_path_end, 2) {
  NodeSpec spec = with_mover(_i);
  spec.nics = 3;
  Pair pair(spec);
  const Stream& first = pair.connect(Plan::uniform(8, kLarge));
  const Stream& second = pair.connect(Plan::uniform(8, kLarge));
  stop_midway(pair);
  pair.world.fabric.break_path(Path::Role::receiving, Told::both, true);
  ck_assert(pair.finish(first) && pair.finish(second));
  pair.run();
  // When both ends are told, their messages cross, and that must not start another round.
  ck_assert_uint_eq(pair.tally.fences, 2 * spec.nics);
}

TEST(error_on_path_that_is_being_built_is_not_forgotten) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(1, kLarge));
  pair.b.stopped = true;
  pair.world.fabric.break_path(Path::Role::sending, Told::this_end, true);
  pair.wait();
  pair.world.fabric.break_path(Path::Role::sending, Told::this_end, true);
  pair.wait();
  pair.b.stopped = false;
  ck_assert(pair.finish(stream));
}

TEST(notes_lost_with_their_path_arrive_exactly_once) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(200, 100));
  pair.hazards.move_frame = 30;
  for (size_t done = 20; done < 200; done += 40) {
    pair.run_until([&] { return stream.receiver().done() >= done; });
    pair.world.fabric.break_path(Path::Role::notes, Told::other_end, true);
  }
  ck_assert(pair.finish(stream));
}

TEST(paths_that_are_lost_unused_are_built_again_only_for_a_chunk) {
  Pair pair;
  pair.hazards.notice_closed = 0;
  const Stream& later = pair.connect(Plan::uniform(1, kLarge));
  const size_t paths = pair.tally.paths;
  pair.world.fabric.break_path(Path::Role::receiving, Told::this_end, false);
  pair.wait(1s);
  ck_assert_uint_eq(pair.tally.paths, paths);
  ck_assert(pair.finish(later));
  ck_assert_uint_eq(pair.tally.paths, paths + 2);
}

TEST(congestion_is_waited_out_without_a_fence) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(2, kLarge));
  pair.hazards.write_chunk = 0;
  pair.run(7s);
  pair.hazards.write_chunk = 100;
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(pair.tally.fences, 0);
}

TEST(peer_that_does_not_poll_is_waited_for) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(2, kLarge));
  pair.b.stopped = true;
  pair.run(20s);
  pair.b.stopped = false;
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(pair.tally.fences, 0);
}

TEST(path_that_stays_silent_is_an_error_at_both_ends_after_the_peer_timeout) {
  NodeSpec spec;
  spec.config.peer_timeout = 5s;
  Pair pair(spec);
  const Stream& stream = pair.connect(Plan::uniform(1, kLarge));
  pair.hazards.write_chunk = 0;
  const Time start = pair.world.now;
  ck_assert(!pair.finish(stream));
  ck_assert(pair.world.now - start >= 5s && pair.world.now - start < 6s);
  ck_assert(failed_with(stream.sender(), Fault::remote, "BRAID_PEER_TIMEOUT"));
  ck_assert(failed_with(stream.receiver(), Fault::remote, "host0"));
}

TEST_EACH(dead_peer_is_an_error_within_a_second, 2) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(4, kLarge));
  stop_midway(pair);
  (_i == 0 ? pair.a : pair.b).kill();
  const Time start = pair.world.now;
  ck_assert(!pair.finish(stream));
  ck_assert(pair.world.now - start < 1s);
  ck_assert(failed_with(_i == 0 ? stream.receiver() : stream.sender(), Fault::remote, "has exited"));
}

// Before ABI v11 all communicators share a context.
TEST(abort_still_counts_for_a_stopped_peer_after_a_message_to_another) {
  Pair pair;
  const Stream& unheard = pair.connect(Plan::uniform(5, 100));
  const Stream& aborted = pair.connect(Plan::uniform(1, 20000));
  pair.b.stopped = true;
  pair.run();
  ck_assert(unheard.sender().state() == State::finished && pair.a.enter().has_undelivered());
  aborted.sender().close();

  const Stream other(pair.world, pair.a, pair.world.add_node({}), Plan::uniform(1, 100));
  pair.wait_until([&] {
    other.sender().step();
    other.receiver().step();
    return other.finished();
  });
  pair.wait();
  ck_assert(pair.a.enter().has_undelivered() && pair.a.enter().aborted());
}

TEST(small_messages_of_a_sender_that_has_died_can_still_be_received) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(5, 100));
  pair.wait_until([&] {
    stream.sender().step();
    return stream.sender().state() == State::finished && !pair.a.enter().has_undelivered();
  });
  stream.sender().close();
  pair.a.kill();
  pair.wait(2s);
  ck_assert(pair.finish(stream));
}

TEST(small_messages_of_a_sender_that_has_died_survive_an_error_that_overtakes_them) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(5, 100));
  pair.hazards.report_frame = 0;
  pair.wait_until([&] {
    stream.sender().step();
    return stream.sender().state() == State::finished;
  });
  pair.wait(10ms);
  pair.a.kill();
  pair.wait(2s);
  ck_assert(pair.finish(stream));
}

// The fence comes before or after the sender's Close, or is the receiver's own as the sender's process ends.
TEST_EACH(message_whose_sender_has_closed_survives_a_fence_that_swallows_word_of_it, 3) {
  Pair pair;
  pair.hazards.report_arrival = 0;
  pair.hazards.swallow = 100;
  const Stream& stream = pair.connect(Plan::uniform(2, kLarge));
  pair.run_until([&] { return stream.sender().state() == State::finished; });
  ck_assert(stream.receiver().active());
  if (_i == 0) pair.b.enter().peers().front().inbound().retire();
  stream.sender().close();
  if (_i == 2) {
    pair.wait_until([&] { return !pair.a.enter().awaits_receipt(); });
    pair.a.kill();
  }
  ck_assert(pair.finish(stream) && pair.tally.swallowed_arrivals > 0);
}

TEST(sender_s_last_word_is_not_believed_where_a_nic_has_failed) {
  Pair pair;
  pair.hazards.hollow_chunks = 1;
  const Stream& stream = pair.connect(Plan::uniform(1, 1000));
  pair.wait_until([&] {
    stream.receiver().step();
    stream.sender().step();
    return !stream.sender().active();
  });
  stream.sender().close();
  ck_assert(!pair.finish(stream) && stream.receiver().done() == 0);
}

TEST(small_send_that_arrived_is_done_though_its_receiver_closes_first) {
  Pair pair;
  pair.hazards.report_sent = 0;
  const Stream& stream = pair.connect(Plan::uniform(1, 100));
  pair.run_until([&] { return stream.receiver().state() == State::finished; });
  ck_assert(stream.sender().active());
  stream.receiver().close();
  ck_assert(pair.finish(stream));
}

}  // namespace
}  // namespace braid::sim
