// Staged cases of one-sided transfers.
#include <algorithm>

#include "base/log.h"
#include "suite.h"
#include "unit/sim/team.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBytes = 64 << 10;
constexpr size_t kData = 64;  ///< Signals lie before it.
constexpr std::byte kSent{0x5e};

std::vector<std::string>& warnings() {
  static std::vector<std::string> lines;
  return lines;
}

bool warned(std::string_view words) {
  return std::ranges::any_of(warnings(),
                             [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

World& with_nodes(World& world, size_t count, const NodeSpec& spec) {
  log::set_sink([](log::Level, const char* line) { warnings().emplace_back(line); });
  while (world.nodes.size() < count) world.add_node(spec);
  return world;
}

/// Ranks with one window, which only on rank 0 has data.
struct Stage {
  explicit Stage(bool on_gpu, const NodeSpec& spec = {}, size_t ranks = 2)
      : team(with_nodes(world, ranks, spec)), of(team.add_window(kData + kBytes, on_gpu)) {
    std::ranges::fill(of[0]->bytes(kData, kBytes), kSent);
  }

  void put(size_t offset, size_t size) { team[0].put(1, of[0]->at(kData + offset), of[0]->at(kData + offset), size); }
  void signal(size_t from = 0) { team[from].put(1, {}, {}, 0, of[from]->at(0), 1); }
  size_t arrived() const { return std::ranges::count(of[1]->bytes(kData, kBytes), kSent); }

  World world;
  Team team;
  std::vector<Share*> of;
};

TEST_EACH(signal_behind_a_delayed_path_and_a_failover_shows_last_and_once, 4) {
  Stage stage(_i % 2 == 1, {.mover = _i / 2 == 0 ? Mover::write : Mover::tagged, .nics = 2, .rails = true});
  auto& [world, team, of] = stage;
  team.run(100ms);
  world.fabric.nic(0, 1).pace = 0;
  for (size_t offset = 0; offset < kBytes; offset += kBytes / 16) stage.put(offset, kBytes / 16);
  stage.signal();
  team.run(50ms);
  ck_assert_msg(stage.arrived() < kBytes && world.fabric.tally.bytes_written > 0, "the puts were not spread");

  // The signal has been delivered by the fast rail. Its repeats now race with the failover.
  const size_t fences = world.fabric.tally.fences;
  world.fabric.hazards.swallow = 100;
  world.cuts.cut(address_of(0, 1));
  world.fabric.break_path(Path::Role::notes, Fabric::Told::both, true);
  team.run_until([&] { return of[1]->word(0) > 0; });
  ck_assert_uint_eq(stage.arrived(), kBytes);
  ck_assert_uint_gt(world.fabric.tally.fences, fences);

  world.cuts.repair_all();
  world.fabric.nic(0, 1).pace = 100;
  team.run(3s);
  ck_assert_uint_eq(of[1]->word(0), 1);
  ck_assert(team[0].open.empty());
}

TEST(signal_waits_for_the_copy_to_the_gpu) {
  Stage stage(true);
  stage.team.gpus[1].pace[static_cast<size_t>(gin::Copier::Queue::incoming)] = 0;
  stage.put(0, 100);
  stage.signal();
  stage.team.run(1s);
  ck_assert_uint_eq(stage.of[1]->word(0), 0);
  stage.team.gpus[1].pace.fill(100);
  stage.team.finish();
  ck_assert_uint_eq(stage.of[1]->word(0), 1);
}

TEST(signal_that_a_kernel_resets_counts_from_there) {
  Stage stage(true);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 100; ++i) stage.signal(i % 2);
    stage.team.finish();
    ck_assert_uint_eq(stage.of[1]->word(0), 100);
    std::ranges::fill(stage.of[1]->bytes(0, 8), std::byte{});
  }
}

TEST(signal_that_is_never_reset_takes_one_copy_after_its_first) {
  Stage stage(true);
  stage.of[1]->window->remember_signals();
  put(stage.of[1]->memory.data(), uint64_t{40});
  for (size_t round = 1; round <= 3; ++round) {
    stage.signal();
    stage.team.finish();
    ck_assert_uint_eq(stage.of[1]->word(0), 40 + round);
    ck_assert_uint_eq(stage.team.gpus[1].copies, 1 + round);
  }
}

TEST(two_stations_lose_no_add_to_one_word) {
  World world;
  LateGpu gpu(world.dice);
  gpu.pace.fill(30);
  Team team(with_nodes(world, 2, {}), {0, 1}, &gpu);
  Share word{std::vector<std::byte>(8)};
  for (uint32_t rank = 0; rank < 2; ++rank) {
    Member& member = team[rank];
    Share* own = team.add_share(rank, 8, true);
    own->window->remember_signals();
    word.window = &member.group->windows().add(member.proxy.make_window({.bytes = word.memory, .on_gpu = true}));
    for (int i = 0; i < 400; ++i) member.put(rank, {}, {}, 0, (i % 2 == 0 ? *own : word).at(0), 1);
  }
  team.run_until([&, end = world.now + 20s] { return gpu.step(), world.now >= end; });
  ck_assert_uint_eq(word.word(0), 400);
}

TEST(ranks_that_fill_each_others_stages_all_finish) {
  Stage stage(true, {}, 4);
  for (uint32_t from = 0; from < 4; ++from)
    for (uint32_t i = 0; i < 4 * gin::kMaxPieces; ++i)
      stage.team[from].put((from + 1 + i / 40) % 4, stage.of[from]->at(kData), stage.of[from]->at(kData), 1000);
  stage.team.finish();
  ck_assert(warnings().empty());
}

TEST(put_waits_for_a_window_that_is_registered_late) {
  Stage stage(false);
  const Share* early = stage.team.add_share(0, 16, false);
  stage.team[0].put(1, stage.of[0]->at(kData), early->at(8), 8, early->at(0), 7);
  stage.team.run(1s);
  const Share* late = stage.team.add_share(1, 16, true);
  stage.team.finish();
  ck_assert(late->word(0) == 7 && late->memory[15] == kSent);
}

TEST(flush_is_done_only_after_earlier_puts_have_landed) {
  Stage stage(true);
  stage.team.gpus[1].pace.fill(1);
  stage.put(0, kBytes);
  gin::Operation& flush = stage.team[0].get(1, {}, {}, 0);
  stage.team.run_until([&] { return flush.done(); });
  ck_assert_uint_eq(stage.arrived(), kBytes);
}

TEST_EACH(bad_place_is_named_at_both_ends_and_nothing_is_written, 3) {
  Stage stage(false);
  Team& team = stage.team;
  const Share* here = team.add_share(0, 4096, false);
  Share* there = team.add_share(1, 1024, false);
  if (_i == 1) team[1].proxy.deregister(*team[1].group, *there->window);
  if (_i < 2) team[0].put(1, stage.of[0]->at(kData), here->at(1), 1024);
  if (_i == 2) team[0].put(1, {}, {}, 0, here->at(4), 1);
  team.run_until([&] { return team[0].proxy.troubled() && team[1].proxy.failed(); });
  const char* words = std::array{"lie outside window 2, of 1024", "window 2, which is deregistered", "not aligned"}[_i];
  ck_assert(warnings().size() >= 2 && warnings().front().find(words) != std::string::npos &&
            warnings().back().find(words) != std::string::npos);
  ck_assert_uint_eq(std::ranges::count(there->memory, std::byte{}), 1024);
}

TEST_EACH(bad_argument_is_refused_and_harms_nothing, 4) {
  Stage stage(false);
  const gin::Spot good = stage.of[0]->at(kData);
  try {
    stage.team[0].put(_i == 0 ? 2 : 1, _i == 1 ? stage.of[0]->at(kData + 1) : good,
                      std::array{good, good, gin::Spot(), stage.of[0]->at(~uint64_t{0})}[_i], kBytes);
    ck_abort_msg("it was taken");
  } catch (const Error& error) {
    ck_assert(error.fault() == Fault::argument);
  }
  stage.put(0, kBytes);
  stage.team.finish();
  ck_assert_uint_eq(stage.arrived(), kBytes);
}

TEST_EACH(deregistering_in_mid_transfer_ends_all_access, 4) {
  Stage stage(_i % 2 == 1);
  auto& [world, team, of] = stage;
  world.fabric.hazards.write_chunk = 5;
  team.gpus[1].pace.fill(5);
  for (size_t offset = 0; offset < kBytes; offset += kBytes / 16) stage.put(offset, kBytes / 16);
  team.run_until([&] { return stage.arrived() > 0; });
  const size_t rank = _i / 2;
  team[rank].proxy.deregister(*team[rank].group, *of[rank]->window);
  std::ranges::fill(of[rank]->memory, std::byte{1});
  team.run_until([&] { return team[1 - rank].proxy.troubled(); });
  team.run(1s);
  ck_assert(warned("aborted with one-sided transfers open"));
  ck_assert_uint_eq(std::ranges::count(of[1]->memory, std::byte{1}), rank == 1 ? kData + kBytes : 0);
}

TEST_EACH(rank_that_has_left_costs_no_fence_and_troubles_only_who_puts_to_it, 2) {
  Stage stage(true, {.mover = _i == 0 ? Mover::write : Mover::tagged}, 3);
  auto& [world, team, of] = stage;
  stage.signal(2);
  team.run_until([&] { return team[2].open.empty(); });
  team[2].group->leave();
  team.run_until([&] { return team[2].group->has_left(); });
  team[2].proxy.close(*std::exchange(team[2].group, nullptr));
  team.run(2s);
  stage.signal();
  team.finish();
  ck_assert_msg(warnings().empty(), "%s", warnings().front().c_str());
  ck_assert_uint_eq(of[1]->word(0), 2);
  ck_assert(!team[0].proxy.troubled() && !team[1].proxy.troubled() && world.fabric.tally.fences == 0);

  team[0].put(2, {}, {}, 0);
  team.step();
  ck_assert(team[0].proxy.failed() && warned("rank 2 has destroyed its communicator"));
}

TEST(dead_host_is_reported_to_a_rank_that_only_waits) {
  Stage stage(true);
  stage.world.cuts.cut(address_of(0, 0));
  stage.team.run_until([&] { return stage.team[1].proxy.troubled(); });
  ck_assert(warned("no more puts or signals can come from rank 0") && !stage.team[1].proxy.failed());
}

TEST(dead_host_is_reported_to_ranks_that_never_talked_to_it) {
  Stage stage(false, {}, 7);
  stage.world.cuts.cut(address_of(0, 0));
  for (size_t rank = 1; rank < 7; ++rank) {
    stage.team.run_until([&] { return stage.team[rank].proxy.troubled(); });
    ck_assert(!stage.team[rank].proxy.failed());
  }
  ck_assert(warned("from rank 0, so a kernel that waits for one will hang: another rank has lost it"));
}

TEST(put_to_a_stranger_that_has_left_is_an_error) {
  Stage stage(false, {}, 5);
  stage.team[2].group->leave();
  stage.team.run_until([&] { return stage.team[2].group->has_left(); });
  stage.team[2].proxy.close(*std::exchange(stage.team[2].group, nullptr));
  stage.team[0].put(2, {}, {}, 0);
  stage.team.run_until([&] { return stage.team[0].proxy.failed(); });
  ck_assert(warned("host2"));
}

// Of all those ranks, only the four that take part are there.
TEST(rank_among_16384_connects_only_to_its_neighbours_and_those_it_talks_to) {
  constexpr std::array<uint32_t, 4> kRanks{0, 1, 16383, 9000};
  World world;
  with_nodes(world, kRanks.size(), {}).fabric.lends_regions = true;
  LateGpu gpu(world.dice);
  std::vector<Handle> handles(16384);
  std::vector<Listener*> listeners;
  listeners.reserve(kRanks.size());
  std::deque<Member> members;
  for (const uint32_t rank : kRanks)
    listeners.push_back(&members.emplace_back(world.nodes[members.size()], gpu).node.listen(handles[rank]));
  std::array<uint64_t, kRanks.size()> signals{};
  std::vector<gin::Window*> windows;
  for (size_t i = 0; Member & member : members) {
    member.group = &member.proxy.open(*listeners[i], handles, kRanks[i]);
    windows.push_back(&member.group->windows().add(member.proxy.make_window({.bytes = gin::bytes_of(signals[i++])})));
  }
  const auto run_until = [&](auto holds) {
    for (const Time deadline = world.now + 10s; !holds(); world.step()) {
      ck_assert(world.now < deadline);
      for (Member& member : members) member.poll();
    }
  };
  Member& first = members.front();
  run_until([&] { return first.proxy.meet(*first.group); });
  ck_assert_uint_eq(first.node.enter().peers().size(), 2);

  first.submitter.emplace(first.proxy, *first.group, 1);
  for (int i = 0; i < 3; ++i) first.put(kRanks.back(), {}, {}, 0, {windows.front(), 0}, 5);
  run_until([&] { return signals.back() == 15 && first.open.empty(); });
  ck_assert_uint_eq(first.node.enter().peers().size(), 3);
  ck_assert(warnings().empty());
}

TEST(get_from_a_host_that_dies_before_answering_fails) {
  Stage stage(false);
  stage.team[1].stopped = true;
  gin::Operation& get = stage.team[0].get(1, stage.of[0]->at(0), stage.of[0]->at(0), 8);
  stage.team.run(1s);
  stage.world.cuts.cut(address_of(1, 0));
  stage.team.run_until([&] { return stage.team[0].proxy.failed(); });
  ck_assert(!get.done() && warned("host1"));
}

TEST(copy_that_never_ends_is_an_error) {
  Stage stage(true);
  stage.team.gpus[0].pace.fill(0);
  stage.put(0, 8);
  stage.team.run_until([&] { return stage.team[0].proxy.failed(); });
  ck_assert(warned("a copy between the GPU and the host has not ended"));
  ck_assert_msg(stage.team.gpus[0].waits == 0, "the failure waited for the copy, and would hold the context's lock");
}

}  // namespace
}  // namespace braid::sim
