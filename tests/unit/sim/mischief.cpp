#include "unit/sim/mischief.h"

#include <algorithm>

namespace braid::sim {
namespace {

using namespace std::chrono_literals;

Hazards random_hazards(Dice& dice) {
  const auto pace = [&] { return dice.one_of({100, 100, 60, 15}); };
  return {.refuse_post = dice.one_of({0, 10, 60}),
          .read_chunk = pace(),
          .write_chunk = pace(),
          .move_frame = pace(),
          .report_sent = dice.one_of({100, 30, 3}),
          .report_arrival = dice.one_of({100, 30, 3}),
          .report_frame = pace(),
          .report_error = pace(),
          .swallow = dice.one_of({0, 50, 100}),
          .notice_closed = 50,
          .piece_bytes = dice.one_of({2048, 16 << 10, kMaxMessageBytes}),
          .depth = dice.one_of({1, 4, 64}),
          .become_ready = dice.one_of({0, 0, 100, 20})};
}

/// Just below where a counter of 5, 15, 16, 31 or 32 bits would wrap.
Sequence random_first_sequence(Dice& dice) {
  const Sequence wrap = Sequence{1} << dice.one_of({5, 15, 16, 31, 32});
  return dice.chance(15) ? 0 : wrap - dice.between(1, 20);
}

NodeSpec random_node(Dice& dice, NodeSpec spec) {
  spec.nics = dice.between(1, 3);
  spec.standbys = dice.one_of({0, 1, 1, 2});
  spec.chunk_bytes = dice.one_of<uint32_t>({128, 500, 2048});
  spec.measures_writes = dice.chance(50);
  Config& config = spec.config;
  config.path_timeout = dice.one_of<Duration>({200ms, 1s});
  config.paths_per_pair = dice.between(1, 2);
  config.stripe_bytes = dice.one_of({0, 3000, 1 << 20});
  config.wide_peers = dice.one_of({1, 16});
  config.eager_bytes = dice.one_of({0, 100, 700, UnexpectedQueue::kBlockBytes + 100});
  config.note_ring_bytes = config.eager_bytes + dice.one_of({600, 3000, 100'000});
  config.unexpected_blocks = dice.one_of({1, 3, 16, 64});
  config.path_queue_bytes = dice.one_of({1, 4096, 1 << 20});
  return spec;
}

}  // namespace

Mischief::Mischief(World& world, bool may_kill) : world_(world), mortal_(may_kill && dice_.chance(10)) {
  world_.fabric.hazards = random_hazards(dice_);
  world_.switchboard.longest_delay = dice_.one_of<Duration>({0ms, 1ms, 8ms});
  NodeSpec common{.mover = dice_.chance(65) ? Mover::write : Mover::tagged, .rails = dice_.chance(30)};
  common.config.first_sequence = random_first_sequence(dice_);
  // The slowest hazards here stretch what takes microseconds to hundreds of milliseconds.
  common.config.drain_time = 1s;
  for (size_t node = 0, count = dice_.between(2, 3); node < count; ++node) {
    const NodeSpec spec = random_node(dice_, common);
    world_.add_node(spec);
    nic_counts_.push_back(spec.nics + spec.standbys);
    for (size_t nic = 0; nic < spec.nics; ++nic) world_.fabric.nic(node, nic).pace = dice_.one_of({100, 100, 40});
  }
}

void Mischief::step() {
  if (faults_left_ > 0 && dice_.below(fault_period_) == 0) {
    using Told = Fabric::Told;
    --faults_left_;
    const auto role = dice_.one_of<Path::Role>({Path::Role::notes, Path::Role::sending, Path::Role::receiving});
    const auto told = dice_.one_of<Told>({Told::this_end, Told::other_end, Told::both});
    world_.fabric.break_path(role, told, dice_.chance(60));
    if (dice_.chance(30)) world_.fabric.lose_frames();
    if (dice_.chance(10)) world_.switchboard.forget_links(dice_.chance(50));
  }
  cut_and_repair();
  if (death_due_ && dice_.below(300) == 0) {
    death_due_ = false;
    Node& victim = world_.nodes[dice_.below(world_.nodes.size())];
    victim.kill();
  }
}

// Cuts come close together, so that many fall into the recovery from another.
void Mischief::cut_and_repair() {
  for (; !repairs_.empty() && repairs_.begin()->first <= world_.now; repairs_.erase(repairs_.begin()))
    world_.cuts.repair(repairs_.begin()->second);
  if (cuts_left_ == 0 || dice_.below(4 * fault_period_) != 0) return;
  --cuts_left_;
  ++cuts_;
  using Way = Cuts::Way;
  const size_t node = dice_.below(nic_counts_.size());
  const size_t nic = dice_.below(nic_counts_[node]);
  world_.cuts.cut(address_of(node, nic), dice_.one_of<Way>({Way::out, Way::in, Way::both}));
  // First NICs can stay dead if every node has a second. But a death behind a dead NIC takes the peer timeout to
  // notice.
  const bool for_good = nic == 0 && std::ranges::min(nic_counts_) > 1 && !mortal_ && dice_.chance(50);
  if (!for_good)
    repairs_.emplace(world_.now + dice_.one_of<Duration>({20ms, 210ms, 400ms, 1100ms}), address_of(node, nic));
}

}  // namespace braid::sim
