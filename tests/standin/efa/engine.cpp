#include "standin/efa/engine.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "standin/efa/transfer.h"
#include "standin/null_verbs/wire.h"

namespace braid::efa_device {
namespace {

using namespace std::chrono_literals;

/// Work that is held back for this long is overtaken by what follows it.
constexpr auto kDetour = 20us;
constexpr auto kThreadPeriod = 500us;
/// On the track, the thread spins for this long after its last work.
constexpr auto kSpin = 20ms;

}  // namespace

Engine& Engine::of_this_process() {
  static std::mutex mutex;
  static Engine* engine = nullptr;
  const std::lock_guard lock(mutex);
  if (engine == nullptr || engine->process_ != ::getpid()) engine = new Engine;
  return *engine;
}

Engine::Engine() : process_(::getpid()), transits_(Transits::make()), random_(process_) {
  // Under Yama only a process's ancestors may reach its memory. This admits all that the launcher has started.
  ::prctl(PR_SET_PTRACER, static_cast<unsigned long>(number_from("EFA_DEVICE_LAUNCHER", 0)));
}

void Engine::run(const std::stop_token& stop) {
  ::pthread_setname_np(::pthread_self(), "efa-device");
  if (transits_) return run_on_track(stop);
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kThreadPeriod)) {
    auto lock = pause();
    work_waits_.wait(lock, stop, [&] { return !waiting_.empty(); });
    do_due_work();
  }
}

void Engine::run_on_track(const std::stop_token& stop) {
  Clock::time_point stirred{};
  for (bool busy = false; !stop.stop_requested(); ::sched_yield()) {
    if (!busy && !transits_->any_arrived()) {
      if (Clock::now() - stirred > kSpin) std::this_thread::sleep_for(kThreadPeriod);
      continue;
    }
    const auto lock = pause();
    next_due_ = stirred = Clock::now();
    transits_->take_arrived(waiting_);
    do_due_work();
    busy = !waiting_.empty();
  }
}

void Engine::add(QueuePair& queue_pair) {
  const auto lock = pause();
  {
    const std::lock_guard results(results_);
    queue_pairs_[queue_pair.qp_base.qp_num] = &queue_pair;
  }
  if (thread_.joinable()) return;
  // The program's signals are not for this thread.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Engine::remove(QueuePair& queue_pair) {
  std::jthread ending;  // It is joined after the lock is released.
  const auto lock = pause();
  {
    const std::lock_guard results(results_);
    queue_pairs_.erase(queue_pair.qp_base.qp_num);
  }
  if (transits_) transits_->drop(queue_pair);
  for (const Work& work : waiting_)
    if (work.from == &queue_pair) give_up(work);
  waiting_.remove_if([&](const Work& work) { return work.from == &queue_pair; });
  if (queue_pairs_.empty()) ending = std::move(thread_);
}

void Engine::give_up(const Work& work) {
  if (auto late = left_in_network(work)) waiting_.push_back(std::move(*late));
}

size_t Engine::late_writes() {
  const auto lock = pause();
  return std::ranges::count(waiting_, nullptr, &Work::from);
}

void Engine::submit(std::vector<Work>& batch) {
  if (transits_) return transits_->start(batch);
  const auto lock = pause();
  const Clock::time_point now = Clock::now();
  for (Work& work : batch) {
    work.backwards = random_() % 2 == 0;
    if (random_() % 100 < model().reorder_percent)
      work.not_before = now + kDetour;
    else if (attempt(work, now))
      continue;
    next_due_ = std::min(next_due_, work.not_before);
    waiting_.push_back(std::move(work));
    work_waits_.notify_one();
  }
}

void Engine::do_due_work() {
  if (waiting_.empty()) return;
  const Clock::time_point now = Clock::now();
  if (now < next_due_) return;
  next_due_ = Clock::time_point::max();
  for (auto work = waiting_.begin(); work != waiting_.end();) {
    if (now >= work->not_before && attempt(*work, now))
      work = waiting_.erase(work);
    else
      next_due_ = std::min(next_due_, (work++)->not_before);
  }
}

bool Engine::attempt(Work& work, Clock::time_point now) {
  const std::optional<Status> status = work.answer ? work.answer : advance(work, now);
  if (!status || work.from == nullptr) return status.has_value();
  if (transits_ && !std::exchange(work.answer, status)) {
    work.not_before = Clock::now() + std::chrono::duration_cast<Clock::duration>(null_verbs::Wire::kLatency);
    return false;
  }
  if (status == Status::unresponsive) give_up(work);
  CompletionQueue& queue = *work.from->send_queue;
  const std::lock_guard results(results_);
  queue.state().occupy();
  queue.sent.push_back({.id = work.id,
                        .length = work.length,
                        .queue_pair = static_cast<uint16_t>(work.from->qp_base.qp_num),
                        .opcode = static_cast<uint8_t>(work.opcode),
                        .status = *status});
  return true;
}

int Engine::poll(CompletionQueue& queue) {
  if (!transits_) {
    const auto lock = pause();
    do_due_work();
  }
  CompletionQueueState& state = queue.state();
  if (state.occupied == 0) return ENOENT;
  const std::lock_guard results(results_);
  const bool received = state.received.count() > 0;
  if (!received && queue.sent.empty()) return ENOENT;
  queue.sends_first = !queue.sends_first;
  const bool sent = !queue.sent.empty() && (queue.sends_first || !received);
  queue.current = sent ? queue.sent.front() : state.received.pop();
  if (sent) queue.sent.pop_front();
  --state.occupied;

  const auto found = queue_pairs_.find(queue.current.queue_pair);
  QueuePair* owner = found != queue_pairs_.end() ? found->second : nullptr;
  // libefa says this of a completion that has outlived its queue pair.
  if (owner == nullptr || (sent ? owner->send_queue : owner->receive_queue) != &queue) return EINVAL;
  if (!queue.current.unsolicited) --(sent ? owner->sends : owner->receives);
  return 0;
}

INTERPOSED size_t efa_device_late_writes() { return Engine::of_this_process().late_writes(); }

}  // namespace braid::efa_device
