#include "ofi/efa/closer.h"

#include <sched.h>

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>

#include "base/thread.h"

namespace braid::ofi::efa {

struct Closer::Shared {
  void close_all() {
    std::unique_lock lock(mutex);
    while (!waiting.empty()) {
      std::list<Endpoint::Handles> next;
      next.splice(next.end(), waiting, waiting.begin());
      lock.unlock();
      next.clear();
      lock.lock();
    }
    busy = false;
    done.notify_all();
  }

  std::shared_ptr<void> nic;
  std::mutex mutex;
  std::condition_variable done;
  std::list<Endpoint::Handles> waiting;
  std::atomic<bool> busy = false;
};

Closer::Closer(std::shared_ptr<void> nic) : shared_(std::make_shared<Shared>()) { shared_->nic = std::move(nic); }

Closer::~Closer() {
  if (!thread_.joinable()) return;
  if (!busy()) {
    thread_.join();
    return;
  }
  // The provider spins, perhaps for as long as the process lives.
  const sched_param none{};
  ::pthread_setschedparam(thread_.native_handle(), SCHED_IDLE, &none);
  thread_.detach();
}

void Closer::close(Endpoint::Handles endpoint) noexcept {
  {
    const std::lock_guard lock(shared_->mutex);
    if (!despite_no_memory([&] { shared_->waiting.push_back(std::move(endpoint)); })) return;
    if (shared_->busy.exchange(true)) return;
  }
  busy_since_ = read_clock();
  try {
    if (thread_.joinable()) thread_.join();
    thread_ = start_thread("braid-close", [shared = shared_] { shared->close_all(); });
  } catch (const std::exception&) {
    shared_->close_all();
  }
}

bool Closer::busy() const { return shared_->busy; }

bool Closer::wait(Duration patience) {
  std::unique_lock lock(shared_->mutex);
  return shared_->done.wait_for(lock, busy_since_ + patience - read_clock(), [&] { return !busy(); });
}

}  // namespace braid::ofi::efa
