#include "tcp/reactor.h"

#include <poll.h>

#include "tcp/stream.h"

namespace braid::tcp {

Reactor::Reactor(Driver driver) {
  if (driver == Driver::worker) doorbell_.emplace(poller_);
}

void Reactor::signal(Stream& stream) {
  ready_.signal(stream);
  if (sleeping_ && sleeping_.exchange(false)) wake();
}

// Edge-triggered, so that the data path never has to change what is watched.
bool Reactor::watch(Stream& stream, int socket) {
  return poller_.try_watch(socket, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, reinterpret_cast<uintptr_t>(&stream));
}

void Reactor::forget(Stream& stream, int socket) {
  if (socket >= 0) poller_.forget(socket);
  ready_.forget(stream);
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

// It takes no event, because the stream of one could be closed before the worker has the mutex again.
void Reactor::sleep() const {
  // A signal has come since the worker said that it would sleep. Its last look may have taken the doorbell's event.
  if (!sleeping_) return;
  pollfd set{poller_.fd(), POLLIN};
  ::poll(&set, 1, -1);
}

}  // namespace braid::tcp
