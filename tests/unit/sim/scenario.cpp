#include "unit/sim/scenario.h"

#include <list>

#include "standin/fabric/violation.h"
#include "unit/sim/mischief.h"
#include "unit/sim/stream.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;
using State = Caller::State;

/// Well short of the peer timeout, which must not be what ends a run.
constexpr Duration kLongestStall = 30s;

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
  void interleave();
  void start_job();
  void drive(Caller& caller, const Habit& habit, const Caller& other);
  void judge(const Job& job);
  std::string describe() const;

  World world_;
  Dice& dice_ = world_.dice;
  std::list<Job> running_;
  std::list<Job> ended_;  ///< Kept for their memory, which nothing may touch any more.
  size_t jobs_left_ = dice_.between(1, 8);
  size_t jobs_at_once_ = dice_.between(1, 5);
  size_t abort_chance_ = dice_.one_of({0, 0, 25});
  Mischief mischief_{world_};
  Outcome outcome_;
  const Caller* driven_ = nullptr;  ///< NCCL makes no data call on a connection while it ends it.
};

Scenario::Scenario(uint64_t seed, bool fences_hold) : world_(seed) {
  world_.fabric.fences_hold = fences_hold;
  if (dice_.chance(50)) world_.fabric.meanwhile = [this] { interleave(); };
}

// Another thread makes data calls while a context is in the middle of opening, fencing or serving.
void Scenario::interleave() {
  if (running_.empty() || !dice_.chance(25)) return;
  world_.fabric.step();
  const Stream& stream = std::next(running_.begin(), static_cast<ptrdiff_t>(dice_.below(running_.size())))->stream;
  for (Caller* caller : {&stream.sender(), &stream.receiver()})
    if (caller != driven_ && !caller->closed() && caller->state() == State::running && caller->node().alive())
      caller->step(dice_.one_of({1, 4}));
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
  const DeviceContext& context = from.enter();
  Plan plan = Plan::random(dice_, context.config().eager_bytes, context.identity().chunk_bytes);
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
  driven_ = &caller;
  if (dice_.chance(30)) caller.deregister();
  if (dice_.chance(20)) caller.close();
  driven_ = nullptr;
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
    mischief_.step();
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
  outcome_.cuts = mischief_.cuts();
  outcome_.swallowed_arrivals = world_.fabric.tally.swallowed_arrivals;
  return outcome_;
}

}  // namespace

Outcome run_scenario(uint64_t seed, bool fences_hold) { return Scenario(seed, fences_hold).run(); }

}  // namespace braid::sim
