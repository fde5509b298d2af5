#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "standin/efa/objects.h"
#include "standin/efa/transit.h"

namespace braid::efa_device {

/// Does the work that one process has posted: at the post, at a poll, or else on a thread, as a NIC needs no caller.
/// On the track, work first takes its time on the wire, and only the thread does it.
class Engine {
 public:
  /// The child of a fork gets its own.
  static Engine& of_this_process();

  /// Holds off the work.
  [[nodiscard]] std::unique_lock<std::mutex> pause() { return std::unique_lock(mutex_); }

  void add(QueuePair& queue_pair);
  /// Its work ends without completions.
  void remove(QueuePair& queue_pair);
  void submit(std::vector<Work>& batch);
  size_t late_writes();
  /// Makes the next completion the queue's current one. Returns as `ibv_next_poll` does.
  int poll(CompletionQueue& queue);

 private:
  Engine();

  void run(const std::stop_token& stop);
  void run_on_track(const std::stop_token& stop);
  void do_due_work();
  /// Returns whether the work has ended.
  bool attempt(Work& work, Clock::time_point now);
  void give_up(const Work& work);

  pid_t process_;
  std::mutex mutex_;
  standin::SpinLock results_;  ///< Of the lists of sent completions. A change of `queue_pairs_` takes both locks.
  std::unique_ptr<Transits> transits_;
  std::condition_variable_any work_waits_;
  std::list<Work> waiting_;
  Clock::time_point next_due_ = Clock::time_point::max();
  std::map<uint32_t, QueuePair*> queue_pairs_;
  std::minstd_rand random_;
  std::jthread thread_;  ///< It runs only while there are queue pairs, as tests look for threads left behind.
};

}  // namespace braid::efa_device
