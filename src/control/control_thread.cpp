#include "control/control_thread.h"

#include <algorithm>

#include "base/thread.h"

namespace braid::control {

ControlThread::ControlThread() : thread_(start_thread("braid-control", [this] { run(); })) {}

ControlThread::~ControlThread() {
  stopping_ = true;
  doorbell_.ring();
  thread_.join();
}

void ControlThread::add(Client& client, int fd) {
  const std::lock_guard lock(mutex_);
  // Edge-triggered, so that a link that cannot be accepted for want of descriptors does not keep this thread spinning.
  poller_.watch(fd, EPOLLIN | EPOLLET, static_cast<uint64_t>(fd) + 1);
  clients_[fd] = {&client, {}};
  doorbell_.ring();
}

void ControlThread::remove(int fd) {
  const std::lock_guard lock(mutex_);
  poller_.forget(fd);
  clients_.erase(fd);
}

void ControlThread::run() {
  int milliseconds = 0;
  while (!stopping_) {
    const auto ready = poller_.wait(milliseconds);
    const std::lock_guard lock(mutex_);
    for (const epoll_event& event : ready)
      if (const auto found = clients_.find(static_cast<int>(event.data.u64) - 1); found != clients_.end())
        found->second.due = {};
    const Time now = read_clock();
    Time next = now + std::chrono::hours(1);
    for (auto& [fd, entry] : clients_) {
      if (entry.due <= now) {
        // Due times fall on a common grid, so that many idle clients cost one wake-up.
        const Duration period = entry.client->run_timers();
        entry.due = now + period - now.time_since_epoch() % period;
      }
      next = std::min(next, entry.due);
    }
    milliseconds = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(next - now).count());
  }
}

}  // namespace braid::control
