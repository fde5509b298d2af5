#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "tcp/fair_share.h"
#include "tcp/headcount.h"
#include "tcp/reactor.h"

namespace braid::tcp {

/// The threads that move chunks for all transports of the process. On TCP the CPU does the copying, and NCCL's one
/// progress thread cannot do enough of it.
///
/// There is a reactor for each worker, and a stream stays on its reactor. The workers that have a core share the
/// reactors out among themselves. While none has, the callers drive them.
class Workers {
 public:
  /// The application and NCCL's progress thread each keep a CPU busy.
  static constexpr size_t most_on(size_t cpus) { return std::max<size_t>(cpus, 2) - 2; }

  using CpuClock = Duration (*)();
  static Duration thread_cpu_time();

  /// A worker sleeps once it has been idle for `spin`. With no clock, all of them always work.
  Workers(size_t count, Duration spin, CpuClock clock = nullptr);
  ~Workers();

  size_t size() const { return reactors_.size(); }
  size_t active() const { return headcount_.active(); }
  Reactor& reactor(size_t number) { return reactors_[number % size()]; }

  /// For a caller that has just moved a chunk, or seen one arrive.
  void on_traffic() {
    if (!had_traffic_.load(std::memory_order_relaxed)) had_traffic_ = true;
    if (wants_traffic_.load(std::memory_order_relaxed) && wants_traffic_.exchange(false)) wake_candidate();
  }
  /// Keeps them within this process's share of the CPUs. It is for the control thread's visits.
  void share_cpus();
  /// Does the workers' job for a short while, if none is active. Unless it `polls` the sockets, it sees only what has
  /// been posted. Returns whether there was anything to do.
  bool stand_in(bool polls);

 private:
  struct Worker {
    Descriptor bell;  ///< Rings when its share of the reactors may have changed.
    std::thread thread;
  };

  void stop();
  void run(size_t number) noexcept;
  /// These two return once the number of active workers is another.
  void work(size_t number, size_t active);
  void rest(size_t number, size_t active);
  void sleep(size_t number, size_t active);
  void await_bell(size_t number, std::optional<Duration> most = {});
  void try_core();
  void wake_candidate();
  void wake_all();

  Duration spin_;
  CpuClock clock_;
  Headcount headcount_;
  std::deque<Reactor> reactors_;
  std::deque<Worker> workers_;
  std::atomic<bool> wants_traffic_ = false;  ///< The first idle worker waits for a sign that the job is busy.
  std::atomic<bool> had_traffic_ = false;
  std::mutex sharing_;
  std::optional<FairShare> fair_share_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace braid::tcp
