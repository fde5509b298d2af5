#include "ib/background_tasks.h"

#include <utility>

#include "base/thread.h"

namespace braid::ib {

BackgroundTasks::BackgroundTasks(const Settings& settings)
    : provider_locks_((settings.ionic_lock_free.empty() || settings.ionic_lock_free == "0") &&
                      *settings.mlx5_single_threaded == 0) {}

void BackgroundTasks::run(std::function<void()> body, std::shared_ptr<void> kept) {
  Task& task = tasks_.emplace_back();
  task.kept = std::move(kept);
  task.body = std::move(body);
  const auto carry_out = [&task] {
    std::exchange(task.body, nullptr)();
    task.done = true;
  };
  try {
    task.thread = start_thread("braid-verbs", carry_out);
  } catch (const Error&) {
    carry_out();
  }
}

void BackgroundTasks::discard(std::shared_ptr<void> thing) noexcept {
  if (thing) despite_no_memory([&] { discarded_.push_back(std::move(thing)); });
}

void BackgroundTasks::maintain() {
  tasks_.remove_if([&](Task& task) {
    const bool over = task.done || !task.thread.joinable();
    if (over && task.kept.use_count() == 1) discard(std::move(task.kept));
    return over;
  });
  if (!provider_locks_) discarded_.clear();
  if (!discarded_.empty()) run([things = std::exchange(discarded_, {})] {});
}

}  // namespace braid::ib
