// Messages on a connection that nothing disturbs.
#include "suite.h"
#include "unit/sim/pair.h"

namespace braid::sim {
namespace {

NodeSpec with_mover(int run) { return {.mover = run % 2 == 0 ? Mover::write : Mover::tagged}; }

void receive_for_a_second(Pair& pair, const Stream& stream) {
  pair.wait_until(
      [&, end = pair.world.now + std::chrono::seconds(1)] { return stream.receiver().step(), pair.world.now >= end; });
}

// Small messages are found out by the receiver, and large ones by the sender.
TEST_EACH(oversize_send_fails_its_connection_and_no_other, 4) {
  Pair pair(with_mover(_i));
  const size_t size = _i < 2 ? 100 : 5000;
  const Stream& bystander = pair.connect(Plan::uniform(300, 5000));
  Plan plan = Plan().add({{7, size, size - 1}}).add({{7, 5000, 5000}});
  plan.receive_window = 1;
  const Stream& stream = pair.connect(plan);
  ck_assert(!pair.finish(stream));
  const std::string words = formatted("a send of {} bytes with tag 7 met a receive of {}", size, size - 1);
  const bool receiver_sees_it = _i == 0;
  ck_assert(failed_with(stream.receiver(), receiver_sees_it ? Fault::usage : Fault::remote, words));
  ck_assert(failed_with(stream.sender(), receiver_sees_it ? Fault::remote : Fault::usage, words));
  stream.receiver().check_memory();
  ck_assert(pair.finish(bystander));
}

TEST_EACH(seventy_thousand_messages_pass_every_short_counter, 2) {
  NodeSpec spec = with_mover(_i);
  spec.config.first_sequence = (Sequence{1} << 32) - 1000;
  Pair pair(spec);
  Plan plan;
  for (size_t i = 0; i < 70'000; ++i) plan.add({{0, i % 5 == 0 ? 300 : i % 64, 300}});
  ck_assert(pair.finish(pair.connect(std::move(plan))));
}

TEST_EACH(message_on_equal_rails_is_one_chunk_for_each_and_no_note, 4) {
  NodeSpec spec{.nics = static_cast<size_t>(_i + 1), .rails = true, .measures_writes = true};
  spec.config.stripe_bytes = 1 << 20;
  const auto send = [&](size_t capacity) {
    Pair pair(spec);
    Plan plan;
    for (size_t i = 0; i < 100; ++i) plan.add({{0, 50'000, capacity}});
    plan.send_window = 1;
    ck_assert(pair.finish(pair.connect(plan)));
    for (size_t nic = 0; nic < spec.nics; ++nic) ck_assert_uint_eq(pair.world.fabric.nic(0, nic).chunks_sent, 100);
    return pair.tally.frames;
  };
  ck_assert_uint_eq(send(60'000), send(50'000));
}

TEST(path_takes_a_second_chunk_however_long_the_first) {
  NodeSpec spec;
  spec.config.stripe_bytes = spec.config.path_queue_bytes = 8192;
  Pair pair(spec);
  pair.connect(Plan::uniform(4, 8192));
  pair.hazards.write_chunk = 0;
  pair.run();
  ck_assert_uint_eq(pair.tally.chunks, 2);
}

TEST(message_on_unequal_rails_is_cut_finely) {
  NodeSpec spec{.nics = 2, .rails = true, .chunk_bytes = 8192};
  spec.config.stripe_bytes = 1 << 20;
  Pair pair(spec);
  pair.hazards.piece_bytes = 2048;
  pair.world.fabric.nic(0, 1).pace = 25;
  Plan plan = Plan::uniform(10, size_t{8} * spec.chunk_bytes);
  plan.send_window = 1;
  ck_assert(pair.finish(pair.connect(plan)));
  const size_t before = pair.tally.chunks;
  ck_assert(pair.finish(pair.connect(plan)));
  ck_assert_uint_eq(pair.tally.chunks - before, 80);
}

TEST_EACH(large_message_waits_for_its_receive, 2) {
  Pair pair(with_mover(_i));
  const Stream& stream = pair.connect(Plan::uniform(1, 5000));
  stream.sender().step();
  pair.wait();
  ck_assert_uint_eq(pair.tally.chunks, 0);
  ck_assert(pair.finish(stream));
}

TEST(small_messages_go_ahead_only_as_far_as_their_credit) {
  const NodeSpec spec;
  Pair pair(spec);
  const Stream& stream = pair.connect(Plan::uniform(100, 10));
  for (int i = 0; i < 200; ++i) {
    stream.sender().step();
    pair.world.step();
  }
  ck_assert_uint_eq(stream.sender().done(), spec.config.unexpected_blocks);
  ck_assert(pair.finish(stream));
}

TEST_EACH(run_of_small_messages_takes_one_frame_for_each_between_large_ones, 2) {
  constexpr size_t kRun = 1000;
  constexpr size_t kWithGrants = 80;
  Pair pair(with_mover(_i));
  Plan plan{.send_window = 1, .receive_window = 4};
  for (size_t i = 0; i <= 2 * kRun; ++i) plan.add({{0, i % kRun == 0 ? size_t{1000} : 10, 1000}});
  ck_assert(pair.finish(pair.connect(std::move(plan))));
  ck_assert_uint_ge(pair.tally.chunks, 3);
  ck_assert_uint_le(pair.tally.chunks, kWithGrants);
  // The rest return credit, of which there is little here.
  ck_assert_uint_le(pair.tally.frames, 2 * kRun * 3 / 2);
}

TEST(tagged_receive_that_was_granted_before_grants_went_off_is_granted_again_after_a_fence) {
  Pair pair({.mover = Mover::tagged});
  Plan plan = Plan::uniform(48, 10);
  plan.send_window = 1;
  const Stream& stream = pair.connect(std::move(plan));
  pair.hazards.depth = kMaxSends;
  while (stream.sender().done() < 34) {
    receive_for_a_second(pair, stream);
    stream.sender().step();
  }
  ck_assert_uint_lt(stream.sender().done(), 48);
  pair.world.fabric.break_path(Path::Role::sending, Fabric::Told::both, true);
  ck_assert(pair.finish(stream));
  ck_assert_uint_ge(pair.tally.chunks, 48);
}

TEST(credit_of_closed_connections_comes_back) {
  const NodeSpec spec;
  Pair pair(spec);
  for (int round = 0; round < 4; ++round) {
    const Stream& stream = pair.connect(Plan::uniform(spec.config.unexpected_blocks, 10));
    // The messages are in the unexpected queue when it closes, or still on their way.
    if (round % 2 == 1) stream.receiver().close();
    stream.sender().step();
    pair.wait();
    pair.wait_until([&] {
      stream.sender().step();
      return !stream.sender().active();
    });
    ck_assert_uint_eq(stream.sender().done(), spec.config.unexpected_blocks);
    stream.receiver().close();
    stream.sender().close();
  }
}

TEST(small_message_does_not_wait_behind_chunks) {
  Pair pair;
  const Stream& bulk = pair.connect(Plan::uniform(4, 30'000));
  const Stream& small = pair.connect(Plan::uniform(50, 10));
  pair.hazards.write_chunk = 0;
  ck_assert(pair.finish(small));
  ck_assert(pair.tally.chunks > 0 && bulk.receiver().done() == 0);
}

TEST(every_buffer_can_be_granted_again_before_any_is_sent) {
  Pair pair({.mover = Mover::tagged});
  pair.hazards.depth = kMaxSends;
  Plan plan;
  for (size_t i = 0; i < kMaxReceives; ++i) plan.add(std::vector<Plan::Message>(kMaxGroup, {0, 300, 300}));
  const Stream& stream = pair.connect(std::move(plan));
  for (int round = 0; round < 2; ++round) {
    receive_for_a_second(pair, stream);
    pair.world.fabric.break_path(Path::Role::sending, Fabric::Told::both, true);
  }
  ck_assert(pair.finish(stream));
}

TEST(message_is_spread_over_every_nic) {
  Pair pair({.nics = 3, .rails = true});
  ck_assert(pair.finish(pair.connect(Plan::uniform(1, 30'000))));
  for (size_t nic = 0; nic < 3; ++nic) ck_assert_uint_ge(pair.world.fabric.nic(0, nic).chunks_sent, 5);
}

}  // namespace
}  // namespace braid::sim
