// Cut and repaired NICs, on a virtual clock.
#include "base/changed.h"
#include "suite.h"
#include "unit/sim/load.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;
using Way = Cuts::Way;

/// The path timeout and half a second.
constexpr Duration kLongestPause = 1500ms;
const NodeSpec kTwoRails{.nics = 2, .rails = true};

/// Every combination of the node and NIC that is cut, the direction, the mover, and small or large messages.
struct Variant {
  static constexpr int kCount = 48;
  explicit Variant(int i)
      : node(i % 2),
        nic(i / 2 % 2),
        way(static_cast<Way>(i / 4 % 3)),
        mover(static_cast<Mover>(i / 12 % 2)),
        bytes(i / 24 == 0 ? 4096 : 64) {}
  size_t node;
  size_t nic;
  Way way;
  Mover mover;
  size_t bytes;
};

TEST_EACH(cut_of_one_rail_costs_one_path_timeout, Variant::kCount) {
  const Variant variant(_i);
  Load load({.mover = variant.mover, .nics = 2, .rails = true});
  load.message_bytes = variant.bytes;
  load.keep_busy(300ms);
  load.world.cuts.cut(address_of(variant.node, variant.nic), variant.way);
  ck_assert(load.keep_busy(4s) <= kLongestPause);
}

TEST_EACH(device_of_one_nic_moves_to_a_standby_and_back, Variant::kCount / 2) {
  const Variant variant(_i);
  Load load({.mover = variant.mover, .standbys = 2, .rails = variant.nic == 0});
  ck_assert_uint_eq(load.chunks_by(1) + load.chunks_by(2), 0);
  const size_t paths = load.world.fabric.open_paths();
  load.world.cuts.cut(address_of(variant.node, 0), variant.way);
  ck_assert(load.keep_busy(4s) <= kLongestPause);

  load.world.cuts.repair_all();
  ck_assert(load.keep_busy(4800ms) < 300ms);
  ck_assert(load.chunks_by(0) > 0 && load.chunks_by(1) + load.chunks_by(2) == 0);
  ck_assert_uint_eq(load.world.fabric.open_paths(), paths);
}

TEST(each_end_can_lose_a_different_nic_on_a_flat_network) {
  Load load({.nics = 2});
  load.keep_busy(300ms);
  load.world.cuts.cut(address_of(0, 0));
  load.world.cuts.cut(address_of(1, 1));
  ck_assert(load.keep_busy(4s) <= kLongestPause);
}

TEST_EACH(rail_is_used_again_within_five_seconds_and_logged_once_each_way, 2) {
  Load load(kTwoRails);
  load.keep_busy(300ms);
  load.world.cuts.cut(address_of(1, 0));
  load.keep_busy(_i == 0 ? 3s : 150s);
  load.world.cuts.repair_all();
  ck_assert(load.keep_busy(4800ms) < 300ms);
  ck_assert_uint_gt(load.chunks_by(0), load.chunks_by(1) / 2);
  ck_assert_uint_eq(Load::logged("rail host0/eth0 -> host1/eth0 is down (no answer); traffic moved to host0/eth1"), 1);
  ck_assert_uint_eq(Load::logged("rail host0/eth0 -> host1/eth0 is back"), 1);
  ck_assert_uint_eq(Load::warnings().size(), 4);
}

TEST(flapping_rail_is_held_out_and_then_forgiven) {
  Load load(kTwoRails);
  load.keep_busy(300ms);
  Duration paused{};
  for (int flap = 0; flap < 10; ++flap) {
    load.world.cuts.cut(address_of(0, 0));
    paused = load.keep_busy(2s);
    load.world.cuts.repair_all();
    load.keep_busy(3s);
  }
  ck_assert(paused < 300ms);
  ck_assert_uint_eq(load.chunks_by(0), 0);
  load.keep_busy(65s);
  ck_assert_uint_gt(load.chunks_by(0), 0);
}

TEST(held_rail_is_used_when_it_is_the_last) {
  Load load(kTwoRails);
  for (int flap = 0; flap < 5; ++flap) {
    load.keep_busy(3s);
    load.world.cuts.cut(address_of(0, 0));
    load.keep_busy(2s);
    load.world.cuts.repair_all();
  }
  load.keep_busy(3s);
  ck_assert_uint_eq(load.chunks_by(0), 0);
  load.world.cuts.cut(address_of(0, 1));
  ck_assert(load.keep_busy(4s) <= kLongestPause);
}

TEST(only_rail_may_be_out_for_most_of_the_peer_timeout) {
  Load load({});
  load.keep_busy(300ms);
  const size_t links = load.world.switchboard.open_links();
  load.world.cuts.cut(address_of(0, 0));
  load.keep_busy(110s);
  load.world.cuts.repair_all();
  ck_assert(load.keep_busy(5s) < 2s);
  ck_assert_uint_le(load.world.switchboard.open_links(), links);
}

TEST(connection_is_made_though_the_first_nic_is_dead) {
  Load load({.standbys = 1, .rails = true});
  load.world.cuts.cut(address_of(1, 0));
  ck_assert(load.keep_busy(4s) <= kLongestPause);
}

TEST_EACH(late_write_on_fenced_path_leaves_reused_slot_alone, 2) {
  Load load({.mover = static_cast<Mover>(_i), .nics = 2, .rails = true});
  load.keep_busy(300ms);
  load.world.cuts.cut(address_of(1, 1), Way::in);
  load.keep_busy(3s);
  const size_t held = load.tally.bytes_read - load.tally.bytes_written;
  ck_assert_uint_gt(held, 0);
  load.world.cuts.repair_all();
  load.keep_busy(1s);
}

TEST_EACH(send_whose_last_ack_is_lost_finishes_with_no_call_by_the_receiver, 2) {
  Pair pair(kTwoRails);
  const Stream& stream = pair.connect(Plan::uniform(1, 4096));
  pair.hazards.write_chunk = 0;
  pair.run();
  pair.world.cuts.cut(address_of(1, 1), Way::out);
  pair.hazards.write_chunk = 100;
  pair.run_until([&] { return !stream.receiver().active(); });
  ck_assert(stream.sender().active());
  if (_i == 1) stream.receiver().close();
  const size_t chunks = pair.tally.chunks;
  ck_assert(pair.finish(stream));
  ck_assert_uint_eq(pair.tally.chunks, chunks);
}

TEST_EACH(idle_connection_that_a_firewall_forgot_still_works, 3) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(2, 4096));
  pair.wait(150s);
  pair.world.switchboard.forget_links(_i == 1);
  pair.world.fabric.forget_paths(Path::Role::sending);
  // Small messages may have kept the path for notes alive.
  if (_i < 2) pair.world.fabric.forget_paths(Path::Role::notes);
  const Time start = pair.world.now;
  ck_assert(pair.finish(stream));
  ck_assert(pair.world.now - start < (_i < 2 ? 2s : 9s));
}

TEST(slow_rail_gets_less_and_is_not_failed) {
  Load load(kTwoRails);
  load.hazards.piece_bytes = 256;
  load.world.fabric.nic(0, 0).pace = 10;
  load.keep_busy(5s);
  ck_assert_uint_gt(load.chunks_by(1, 1s), 3 * load.chunks_by(0, 1s));
  ck_assert(Load::warnings().empty());
}

TEST(rail_whose_probes_are_lost_is_kept_while_its_chunks_inch_along) {
  Load load({});
  const Stream& stream = load.connect(Plan::uniform(1, 200'000));
  load.hazards.piece_bytes = 2;
  load.run_until([&] { return load.tally.bytes_written > 0; });
  load.hazards.move_frame = 0;
  load.hazards.write_chunk = 10;
  for (const Time end = load.world.now + 20s; load.world.now < end; load.world.now += 10ms) load.run(1ms);
  ck_assert(stream.sender().active());
  ck_assert_uint_eq(load.tally.fences + Load::logged("is down"), 0);
}

TEST(paths_that_outlast_their_rails_outage_are_rebuilt_promptly) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(1, 4096));
  pair.world.fabric.forget_paths(Path::Role::sending);
  pair.run();
  pair.world.cuts.cut(address_of(0, 0));
  pair.run(30s);
  pair.world.cuts.repair_all();
  const Time start = pair.world.now;
  ck_assert(pair.finish(stream) && pair.world.now - start < 2s);
}

// What was held up in a queue arrives with the repair, though TCP will not send again for many seconds.
TEST(path_that_delivers_a_little_after_an_outage_and_then_nothing_is_rebuilt_promptly) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(200, 4096));
  pair.run_until([&] { return stream.sender().done() > 0; });
  pair.world.cuts.cut(address_of(0, 0));
  pair.run(30s);
  pair.world.cuts.repair_all();
  const Time start = pair.world.now;
  pair.run_until([&, before = stream.sender().done()] { return stream.sender().done() > before; });
  ck_assert(stream.sender().active() && pair.tally.fences == 0);
  pair.world.fabric.forget_paths(Path::Role::sending);
  ck_assert(pair.finish(stream) && pair.world.now - start < 2s);
}

TEST_EACH(frame_that_the_provider_loses_in_silence_is_sent_again, 2) {
  Pair pair;
  const Stream& stream = pair.connect(Plan::uniform(1, 64));
  // The message, or its acknowledgement.
  pair.world.cuts.cut(address_of(_i, 0), Way::out);
  pair.run();
  ck_assert_uint_eq(pair.world.fabric.lose_frames(), 1);
  pair.world.cuts.repair_all();
  pair.run(1s);
  ck_assert(stream.finished() && !pair.a.enter().has_undelivered());
}

TEST(control_link_leaves_by_another_nic_when_the_routed_one_is_dead_at_both_ends) {
  Load load({.nics = 2});
  load.keep_busy(300ms);
  for (const size_t node : {0, 1}) load.world.cuts.cut(address_of(node, 0));
  ck_assert(load.keep_busy(4s) <= kLongestPause);
}

TEST(rail_comes_up_on_a_network_with_long_round_trips) {
  Pair pair;
  pair.world.switchboard.longest_delay = 3s;
  const Stream& stream = pair.add(Plan::uniform(1, 64));
  size_t paths = 0;
  Time opened{};
  pair.run_until([&] {
    if (changed(paths, pair.tally.paths)) opened = pair.world.now;
    pair.hazards.move_frame = pair.world.now - opened > 6s ? 100 : 0;
    return stream.sender().state() != Caller::State::connecting;
  });
  ck_assert(stream.sender().state() == Caller::State::running);
}

TEST(slow_answers_do_not_multiply_control_packets) {
  const auto packets_with = [](Duration delay) {
    Pair pair({.nics = 2});
    pair.world.switchboard.longest_delay = delay;
    pair.connect(Plan::uniform(1, 64));
    const size_t before = pair.world.switchboard.packets;
    for (int connection = 0; connection < 20; ++connection) pair.connect(Plan::uniform(1, 64));
    return pair.world.switchboard.packets - before;
  };
  ck_assert_uint_lt(packets_with(500ms), 3 * packets_with(0ms));
}

TEST(warnings_are_limited_and_say_how_many_were_left_out) {
  const Load load({});
  log::Limit limit;
  for (int i = 0; i < 1000; ++i) limit.warn("down", Time(1h));
  limit.warn("back", Time(1h + 10s));
  ck_assert_uint_eq(Load::warnings().size(), 11);
  ck_assert_uint_eq(Load::logged("back (990 earlier lines"), 1);
}

}  // namespace
}  // namespace braid::sim
