#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "standin/efa/objects.h"

namespace braid::efa_device {

/// Does the work that one process has posted: at the post, at a poll, or else on a thread, as a NIC needs no caller.
class Engine {
 public:
  /// The child of a fork gets its own.
  static Engine& of_this_process();

  /// Holds off the work, and guards the lists of sent completions.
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
  void do_due_work();
  /// Returns whether the work has ended.
  bool attempt(Work& work, Clock::time_point now);
  void give_up(const Work& work);

  pid_t process_;
  std::mutex mutex_;
  std::condition_variable_any work_waits_;
  std::list<Work> waiting_;
  Clock::time_point next_due_ = Clock::time_point::max();
  std::map<uint32_t, QueuePair*> queue_pairs_;
  std::minstd_rand random_;
  std::jthread thread_;  ///< It runs only while there are queue pairs, as tests look for threads left behind.
};

}  // namespace braid::efa_device
