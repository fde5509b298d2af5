#pragma once

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <cstdint>
#include <span>

#include "base/descriptor.h"
#include "base/descriptor_limit.h"
#include "base/error.h"

namespace braid {

/// An epoll set.
class Poller {
 public:
  void watch(int fd, uint32_t events, uint64_t id = 0) {
    checked(change(EPOLL_CTL_ADD, fd, events, id), "watch a descriptor");
  }
  /// Leaves the cause of a failure in errno.
  bool try_watch(int fd, uint32_t events, uint64_t id) { return change(EPOLL_CTL_ADD, fd, events, id) == 0; }
  void rewatch(int fd, uint32_t events, uint64_t id) { change(EPOLL_CTL_MOD, fd, events, id); }
  /// Needed before a close, since a forked child may hold a copy that keeps the entry alive.
  void forget(int fd) { ::epoll_ctl(fd_.get(), EPOLL_CTL_DEL, fd, nullptr); }

  std::span<const epoll_event> wait(int milliseconds) {
    const int count = ::epoll_wait(fd_.get(), ready_.data(), static_cast<int>(ready_.size()), milliseconds);
    return {ready_.data(), static_cast<size_t>(std::max(count, 0))};
  }

  int fd() const { return fd_.get(); }

 private:
  int change(int operation, int fd, uint32_t events, uint64_t id) {
    epoll_event event{.events = events, .data = {.u64 = id}};
    return ::epoll_ctl(fd_.get(), operation, fd, &event);
  }

  Descriptor fd_{checked(with_headroom([] { return ::epoll_create1(EPOLL_CLOEXEC); }), "create an epoll set")};
  std::array<epoll_event, 32> ready_{};
};

/// Wakes the thread that waits on a poller.
class Doorbell {
 public:
  explicit Doorbell(Poller& poller) { poller.watch(fd_.get(), EPOLLIN | EPOLLET); }
  void ring() { ::eventfd_write(fd_.get(), 1); }

 private:
  Descriptor fd_{checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")};
};

}  // namespace braid
