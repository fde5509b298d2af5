#include "control/control_thread.h"

#include "base/log.h"
#include "base/thread.h"
#include "core/session/timers.h"

namespace braid::control {
namespace {

/// The sockets are looked at again after this long, whatever else is due.
constexpr Duration kLongestRound = std::chrono::milliseconds(1);

}  // namespace

ControlThread::ControlThread(Duration patience, const std::optional<PortRange>& ports)
    : acceptor_(poller_, multiplexer_, patience, ports), thread_(start_thread("braid-control", [this] { run(); })) {}

ControlThread::~ControlThread() {
  stopping_ = true;
  doorbell_.ring();
  thread_.join();
}

void ControlThread::add(Client& client) noexcept {
  {
    const std::lock_guard lock(mutex_);
    clients_.add(client);
  }
  wake(client);
}

void ControlThread::remove(Client& client) noexcept {
  std::unique_lock lock(mutex_);
  decltype(clients_)::remove(client);
  decltype(due_)::remove(client);
  visited_.wait(lock, [&] { return visiting_ != &client; });
}

void ControlThread::wake(Client& client) noexcept {
  const std::lock_guard lock(mutex_);
  if (!decltype(clients_)::listed(client)) return;
  decltype(soon_)::remove(client);
  due_.add(client);
  if (std::exchange(sleeping_, false) && std::this_thread::get_id() != runner_) doorbell_.ring();
}

void ControlThread::handle(const epoll_event& event) noexcept {
  const uint64_t id = event.data.u64;
  if ((id & Acceptor::kIdBit) == 0) return multiplexer_.on_ready(id);
  try {
    acceptor_.on_ready(id, read_clock());
  } catch (const std::exception& error) {
    // That caller is dropped, and calls again.
    log::write(error);
  }
}

int ControlThread::visit_due_clients() {
  const Time began = read_clock();
  if (began >= steady_at_) acceptor_.maintain(began);
  std::unique_lock lock(mutex_);
  sleeping_ = false;
  if (began >= steady_at_) {
    steady_at_ = began + Timers::kSteadyPeriod;
    clients_.visit([&](Client& client) {
      due_.add(client);
      return true;
    });
  }
  if (began >= soon_at_) {
    soon_at_ = began + Timers::kShortPeriod;
    while (!soon_.empty()) due_.add(soon_.pop());
  }
  while (!due_.empty()) {
    Client& client = due_.pop();
    visiting_ = &client;
    lock.unlock();
    const Duration rest = client.visit();
    lock.lock();
    if (rest < Timers::kSteadyPeriod && decltype(clients_)::listed(client))
      (rest == Duration() ? due_ : soon_).add(client);
    visiting_ = nullptr;
    visited_.notify_all();
    if (read_clock() - began > kLongestRound) return 0;
  }
  sleeping_ = true;
  const Duration nap = (soon_.empty() ? steady_at_ : soon_at_) - read_clock();
  return static_cast<int>(std::max<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(nap).count(), 0));
}

void ControlThread::run() noexcept {
  {
    const std::lock_guard lock(mutex_);
    runner_ = std::this_thread::get_id();
  }
  for (int milliseconds = 0; !stopping_; milliseconds = visit_due_clients())
    for (const epoll_event& event : poller_.wait(milliseconds)) handle(event);
}

}  // namespace braid::control
