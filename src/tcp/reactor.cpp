#include "tcp/reactor.h"

#include <mutex>

#include "tcp/stream.h"

namespace braid::tcp {

Reactor::Reactor(Driver driver) {
  if (driver == Driver::any) doorbell_.emplace(poller_);
}

void Reactor::signal(Stream& stream) {
  ready_.signal(stream);
  if (!shared()) return;
  has_work_ = true;
  if (rings_ && rings_.exchange(false)) doorbell_->ring();
}

// Edge-triggered, so that the data path never has to change what is watched.
bool Reactor::watch(Stream& stream, int socket) {
  const bool watched =
      poller_.try_watch(socket, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, reinterpret_cast<uintptr_t>(&stream));
  if (watched) ++sockets_;
  return watched;
}

void Reactor::forget(Stream& stream, int socket) {
  ready_.forget(stream);
  if (socket < 0) return;
  poller_.forget(socket);
  --sockets_;
}

bool Reactor::gather() {
  ready_.gather();
  for (const epoll_event& event : poller_.wait(0)) {
    auto* stream = reinterpret_cast<Stream*>(static_cast<uintptr_t>(event.data.u64));
    if (stream == nullptr) continue;
    stream->on_ready(event.events);
    ready_.add(*stream);
  }
  return !ready_.empty();
}

bool Reactor::run_one(size_t most_bytes) {
  if (ready_.empty()) return false;
  run(ready_.pop(), most_bytes);
  return true;
}

void Reactor::run(Stream& stream, size_t most_bytes) {
  if (stream.run(most_bytes)) ready_.add(stream);
}

bool Reactor::try_drive(size_t most_bytes) {
  constexpr int kTurnsBetweenPolls = 8;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return true;
  if (has_work_) has_work_ = false;
  if (!gather()) return false;
  for (int left = kTurnsBetweenPolls; left > 0 && !mutex_.has_waiters(); --left)
    if (!run_one(most_bytes)) break;
  if (!ready_.empty()) has_work_ = true;
  return true;
}

}  // namespace braid::tcp
