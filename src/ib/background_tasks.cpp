#include "ib/background_tasks.h"

#include <algorithm>
#include <utility>

#include "base/thread.h"

namespace braid::ib {
namespace {

using namespace std::chrono_literals;

/// A NIC's firmware works on a few commands at once.
constexpr size_t kUsualThreads = 4;
constexpr size_t kMostThreads = 512;
constexpr Duration kStuckAfter = 10ms;
constexpr Duration kLongestIdle = 20ms;

}  // namespace

BackgroundTasks::BackgroundTasks(const Settings& settings, ProgressLock& lock)
    : provider_locks_((settings.ionic_lock_free.empty() || settings.ionic_lock_free == "0") &&
                      *settings.mlx5_single_threaded == 0),
      lock_(lock) {}

BackgroundTasks::~BackgroundTasks() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  queued_.notify_all();
  for (Thread& each : threads_) each.thread.join();
}

void BackgroundTasks::run(std::function<void()> body, std::shared_ptr<void> kept) {
  lock_.unlocked([&] {
    std::unique_lock lock(mutex_);
    waiting_.push_back({std::move(body), std::move(kept)});
    queued_.notify_one();
    add_threads(lock);
  });
}

void BackgroundTasks::add_threads(std::unique_lock<std::mutex>& lock) {
  if (waiting_.empty() || busy_threads_ < live_threads_) return;
  const bool stuck = read_clock() - started_at_ > kStuckAfter;
  if (live_threads_ >= kUsualThreads && !stuck) return;
  size_t wanted = live_threads_ < kUsualThreads ? 1 : live_threads_;
  for (wanted = std::min({wanted, waiting_.size(), kMostThreads - live_threads_}); wanted > 0; --wanted) {
    std::list<Thread> one;
    try {
      Thread& added = one.emplace_back();
      added.thread = start_thread("braid-verbs", [this, &added] { work(added); });
    } catch (const std::exception&) {
      break;
    }
    threads_.splice(threads_.end(), one);
    ++live_threads_;
  }
  while (live_threads_ == 0 && !waiting_.empty()) run_first(lock);
}

void BackgroundTasks::run_first(std::unique_lock<std::mutex>& lock) {
  std::list<Task> one;
  one.splice(one.end(), waiting_, waiting_.begin());
  started_at_ = read_clock();
  ++busy_threads_;
  lock.unlock();
  std::exchange(one.front().body, nullptr)();
  if (provider_locks_) one.clear();
  lock.lock();
  --busy_threads_;
  done_.splice(done_.end(), one);
}

void BackgroundTasks::work(Thread& self) {
  std::unique_lock lock(mutex_);
  while (queued_.wait_for(lock, kLongestIdle, [&] { return stopping_ || !waiting_.empty(); }) && !waiting_.empty())
    run_first(lock);
  --live_threads_;
  self.ended = true;
}

void BackgroundTasks::discard(std::shared_ptr<void> thing) noexcept {
  if (thing) despite_no_memory([&] { discarded_.push_back(std::move(thing)); });
}

void BackgroundTasks::maintain() {
  if (!provider_locks_) discarded_.clear();
  if (!discarded_.empty()) run([things = std::exchange(discarded_, {})] {});
  // Only the thread that runs this changes the list.
  if (threads_.empty() && provider_locks_) return;
  std::list<Task> done;
  lock_.unlocked([&] {
    std::unique_lock lock(mutex_);
    add_threads(lock);
    done.swap(done_);
    threads_.remove_if([](Thread& each) {
      if (each.ended) each.thread.join();
      return each.ended;
    });
  });
}

}  // namespace braid::ib
