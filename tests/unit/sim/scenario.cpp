#include "unit/sim/scenario.h"

#include <algorithm>
#include <list>
#include <map>

#include "standin/fabric/violation.h"
#include "unit/sim/stream.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;
using State = Caller::State;

/// Well short of the peer timeout, which must not be what ends a run.
constexpr Duration kLongestStall = 30s;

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
  spec.measured_bytes = dice.one_of<uint32_t>({0, 40, spec.chunk_bytes / 2});
  Tuning& tuning = spec.tuning;
  tuning.path_timeout = dice.one_of<Duration>({200ms, 1s});
  tuning.paths_per_pair = dice.between(1, 2);
  tuning.eager_bytes = dice.one_of({0, 100, 700, Stash::kBlockBytes + 100});
  tuning.note_ring_bytes = tuning.eager_bytes + dice.one_of({600, 3000, 100'000});
  tuning.stash_blocks = dice.one_of({1, 3, 16, 64});
  tuning.path_queue_bytes = dice.one_of({1, 4096, 1 << 20});
  return spec;
}

class Scenario {
 public:
  Scenario(uint64_t seed, bool fences_hold);
  Outcome run();

 private:
  /// How one end behaves.
  struct Habit {
    size_t diligence;  ///< The chance that it makes calls in a step.
    bool hasty;        ///< It closes as soon as it has finished, whatever the other end still has to do.
    std::optional<size_t> abort_after;  ///< Requests done.
  };
  struct Job {
    Stream stream;
    Habit sending;
    Habit receiving;
    Job(World& world, Node& from, Node& to, Plan plan) : stream(world, from, to, std::move(plan)) {}
  };

  Habit random_habit(size_t requests);
  void start_job();
  void drive(Caller& caller, const Habit& habit, const Caller& other);
  void inject_faults();
  void cut_and_repair();
  void judge(const Job& job);
  std::string describe() const;

  World world_;
  Dice& dice_ = world_.dice;
  std::list<Job> running_;
  std::list<Job> ended_;  ///< Kept for their memory, which nothing may touch any more.
  size_t jobs_left_ = dice_.between(1, 8);
  size_t jobs_at_once_ = dice_.between(1, 5);
  size_t abort_chance_ = dice_.one_of({0, 0, 25});
  size_t faults_left_ = dice_.one_of({0, 3, 20, 20});
  size_t fault_period_ = dice_.one_of({5, 30, 150});
  bool mortal_ = dice_.chance(10);
  bool death_due_ = mortal_;
  size_t cuts_left_ = dice_.one_of({0, 1, 3, 8});
  std::multimap<Time, IpAddress> repairs_;
  std::vector<size_t> nic_counts_;
  Outcome outcome_;
};

Scenario::Scenario(uint64_t seed, bool fences_hold) : world_(seed) {
  world_.fabric.fences_hold = fences_hold;
  world_.fabric.hazards = random_hazards(dice_);
  world_.switchboard.longest_delay = dice_.one_of<Duration>({0ms, 1ms, 8ms});
  NodeSpec common{.mover = dice_.chance(65) ? Mover::write : Mover::tagged, .rails = dice_.chance(30)};
  common.tuning.first_sequence = random_first_sequence(dice_);
  // The slowest hazards here stretch what takes microseconds to hundreds of milliseconds.
  common.tuning.drain_time = 1s;
  for (size_t node = 0, count = dice_.between(2, 3); node < count; ++node) {
    const NodeSpec spec = random_node(dice_, common);
    world_.add_node(spec);
    nic_counts_.push_back(spec.nics + spec.standbys);
    for (size_t nic = 0; nic < spec.nics; ++nic) world_.fabric.nic(node, nic).pace = dice_.one_of({100, 100, 40});
  }
}

Scenario::Habit Scenario::random_habit(size_t requests) {
  Habit habit{dice_.one_of({100, 50, 10}), dice_.chance(40)};
  if (dice_.chance(abort_chance_)) habit.abort_after = dice_.below(requests);
  return habit;
}

void Scenario::start_job() {
  const size_t count = world_.nodes.size();
  const size_t first = dice_.below(count);
  Node& from = world_.nodes[first];
  Node& to = world_.nodes[dice_.chance(5) ? first : (first + dice_.between(1, count - 1)) % count];
  --jobs_left_;
  if (!from.alive() || !to.alive()) return;
  const Station& station = from.enter();
  Plan plan = Plan::random(dice_, station.tuning().eager_bytes, station.identity().chunk_bytes);
  const Habit sending = random_habit(plan.messages.size());
  const Habit receiving = random_habit(plan.starts.size() - 1);
  Job& job = running_.emplace_back(world_, from, to, std::move(plan));
  job.sending = sending;
  job.receiving = receiving;
}

void Scenario::drive(Caller& caller, const Habit& habit, const Caller& other) {
  if (caller.closed() || !dice_.chance(habit.diligence)) return;
  caller.step(dice_.one_of({1, 2, 4, 40}));
  const bool connecting = caller.state() == State::connecting;
  // NCCL cannot withdraw a connect, and accept has no deadline: the job's launcher ends that wait.
  if (connecting && caller.sends()) return;
  if (connecting && other.closed() && other.state() != State::finished) return caller.close();

  const bool aborts = habit.abort_after && caller.done() >= *habit.abort_after;
  const bool waits = caller.active() || (caller.state() == State::finished && !habit.hasty && other.active());
  if (waits && !aborts) return;
  if (dice_.chance(30)) caller.deregister();
  if (dice_.chance(20)) caller.close();
}

void Scenario::inject_faults() {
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
void Scenario::cut_and_repair() {
  for (; !repairs_.empty() && repairs_.begin()->first <= world_.now; repairs_.erase(repairs_.begin()))
    world_.cuts.repair(repairs_.begin()->second);
  if (cuts_left_ == 0 || dice_.below(4 * fault_period_) != 0) return;
  --cuts_left_;
  ++outcome_.cuts;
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

void Scenario::judge(const Job& job) {
  const Caller& sender = job.stream.sender();
  const Caller& receiver = job.stream.receiver();
  if (job.stream.finished()) {
    ++outcome_.finished;
    return;
  }
  ++outcome_.failed;
  if (job.sending.abort_after || job.receiving.abort_after || !sender.node().alive() || !receiver.node().alive())
    return;
  // A sender that has closed can no longer announce a chunk whose completion a fence swallowed.
  if (job.sending.hasty && sender.state() == State::finished && world_.fabric.tally.swallowed_arrivals > 0) return;
  throw Violation(
      formatted("a bystander lost messages; sender {}; receiver {}", sender.describe(), receiver.describe()));
}

std::string Scenario::describe() const {
  std::string text;
  for (const Job& job : running_)
    text += formatted("\n  sender {}; receiver {}", job.stream.sender().describe(), job.stream.receiver().describe());
  return text;
}

Outcome Scenario::run() {
  size_t progress = 0;
  Time deadline = world_.now + kLongestStall;
  while (jobs_left_ > 0 || !running_.empty()) {
    if (jobs_left_ > 0 && running_.size() < jobs_at_once_ && dice_.chance(30)) start_job();
    world_.step();
    inject_faults();
    size_t done = (ended_.size() << 32) + world_.fabric.tally.bytes_written;
    for (auto next = running_.begin(); next != running_.end();) {
      const auto job = next++;
      Caller& sender = job->stream.sender();
      Caller& receiver = job->stream.receiver();
      drive(sender, job->sending, receiver);
      drive(receiver, job->receiving, sender);
      done += sender.done() + receiver.done();
      if (!sender.closed() || !receiver.closed()) continue;
      judge(*job);
      ended_.splice(ended_.end(), running_, job);
    }
    if (std::exchange(progress, done) != done) deadline = world_.now + kLongestStall;
    if (world_.now > deadline) throw Violation("requests hang:" + describe());
  }

  // Whatever is still on its way gets its chance to do harm.
  world_.cuts.repair_all();
  for (size_t left = 200; left > 0; --left) world_.step();
  for (const Job& job : ended_) job.stream.receiver().check_memory();
  for (Node& node : world_.nodes) require(!node.alive() || node.enter().unused(), "a connection was left behind");
  outcome_.swallowed_arrivals = world_.fabric.tally.swallowed_arrivals;
  return outcome_;
}

}  // namespace

Outcome run_scenario(uint64_t seed, bool fences_hold) { return Scenario(seed, fences_hold).run(); }

}  // namespace braid::sim
