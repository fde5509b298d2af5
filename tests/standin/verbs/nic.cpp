// The lock, the thread and its sockets, events, and what a breach does.
#include "standin/verbs/nic.h"

#include <linux/rtnetlink.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "base/thread.h"
#include "standin/environment.h"

namespace braid::standin {
namespace {

constexpr int kBatch = 32;

struct Refusal {
  int error;
};

struct Nic {
  std::mutex mutex;
  std::mutex lifecycle;  ///< Taken before the other, to start or stop the thread.
  bool tolerant = false;
  std::vector<std::string> breaches;
  std::map<const void*, Handle> handles;
  std::set<Opening*> openings;
  std::multiset<const void*> unacknowledged;
  std::vector<std::shared_ptr<Socket>> sockets;
  std::map<uint32_t, double> flows;
  std::thread thread;
  Descriptor bell;
  bool rung = false;
  bool stopping = false;
};

/// Never destroyed, because a process may exit with a device open.
Nic& nic() {
  static auto* const only = new Nic;
  return *only;
}

void ring() {
  if (!std::exchange(nic().rung, true)) eventfd_write(nic().bell.get(), 1);
}

void report(const char* format, va_list arguments) {
  char text[512];
  std::vsnprintf(text, sizeof text, format, arguments);
  std::fprintf(stderr, "stand-in NIC: BREACH: %s\n", text);
  if (!nic().tolerant) std::abort();
  nic().breaches.emplace_back(text);
}

/// Null for an event of a port or a device.
const void* queue_of(const ibv_async_event& event) {
  if (event.event_type == IBV_EVENT_CQ_ERR) return event.element.cq;
  return event.event_type <= IBV_EVENT_QP_ACCESS_ERR ? event.element.qp : nullptr;
}

void announce(const Device& device, ibv_event_type type, int port) {
  for (Opening* opening : nic().openings) {
    if (&opening->device == &device) opening->events.raise({.element = {.port_num = port}, .event_type = type});
  }
}

void refresh_ports(Device& device) {
  const bool carrier = device.has_carrier();
  int number = 0;
  for (Port& port : device.ports) {
    ++number;
    const bool up = port.enabled && carrier;
    if (std::exchange(port.up, up) != up) announce(device, up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR, number);
  }
}

Device& device_named(const std::string& name) {
  for (Device* device : devices()) {
    if (name == device->name) return *device;
  }
  give_up("there is no device " + name);
}

bool is_cut(const Device& device) { return !device.cut_file.empty() && access(device.cut_file.c_str(), F_OK) == 0; }

void hand_over(Socket& socket, Datagram& datagram, Time now) {
  const auto found = socket.qps.find(datagram.packet.qp & 0xff);
  if (found == socket.qps.end()) return;
  socket.awake.insert(found->first);
  found->second->receive(datagram, now);
}

/// The network's mischief is done on arrival, so that a packet can outlive the queue pair that sent it.
void arrive(Socket& socket, Datagram& datagram, Time now) {
  const Packet& packet = datagram.packet;
  const auto hold = [&] {
    socket.held.emplace(now + std::chrono::microseconds(dice().between(0, socket.device.delay_us)), datagram);
  };
  if (packet.kind == Packet::data) {
    if (packet.route.mrc && packet.first_try && dice().chance(socket.device.mrc.loss)) return;
    if (packet.route.mrc && dice().chance(5)) hold();
    if (dice().chance(datagram.payload.size() < 1024 ? 10 : 2)) return hold();
  }
  hand_over(socket, datagram, now);
}

void listen(Socket& socket, Time now) {
  static std::byte buffer[1 << 16];
  static Datagram& datagram = *new Datagram;
  for (int count = 0; count < kBatch; ++count) {
    const ssize_t size = recv(socket.descriptor.get(), buffer, sizeof buffer, 0);
    if (size < static_cast<ssize_t>(sizeof(Packet))) break;
    std::memcpy(&datagram.packet, buffer, sizeof(Packet));
    datagram.payload.assign(buffer + sizeof(Packet), buffer + size);
    if (datagram.packet.magic == Packet::kMagic && !is_cut(socket.device)) arrive(socket, datagram, now);
  }
  while (!socket.held.empty() && socket.held.begin()->first <= now)
    hand_over(socket, socket.held.extract(socket.held.begin()).mapped(), now);
}

/// Queue pairs take turns in a random order, so that none starves on a full link. Returns when to come back.
Time serve(Socket& socket, Time now) {
  listen(socket, now);
  socket.blocked = false;
  Time next = socket.held.empty() ? Time::max() : socket.held.begin()->first;
  std::vector<Qp*> busy;
  busy.reserve(socket.awake.size());
  for (const uint8_t index : socket.awake) busy.push_back(socket.qps.at(index));
  dice().shuffle<Qp*>(busy);
  for (int round = 0; round < 4; ++round) {
    std::erase_if(busy, [&](Qp* qp) {
      const Time due = qp->work(now);
      if (due > now) next = std::min(next, due);
      if (due == Time::max() && qp->at_rest()) socket.awake.erase(qp->qp_num & 0xff);
      return due > now;
    });
  }
  return busy.empty() ? next : now;
}

Descriptor watch_links() {
  Descriptor links(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
  const sockaddr_nl groups{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
  if (bind(links.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) give_up("cannot watch links");
  return links;
}

void run(const Descriptor& links) {
  std::vector<pollfd> waits{{nic().bell.get(), POLLIN, 0}, {links.get(), POLLIN, 0}};
  for (std::unique_lock lock(nic().mutex); !nic().stopping; lock.lock()) {
    eventfd_t rings = 0;
    if (std::exchange(nic().rung, false)) eventfd_read(nic().bell.get(), &rings);
    if (waits[1].revents != 0) {
      for (char ignored = 0; recv(links.get(), &ignored, 1, 0) > 0;) continue;
      for (Device* device : devices()) refresh_ports(*device);
    }
    // The copy keeps them open during the wait.
    const std::vector<std::shared_ptr<Socket>> sockets = nic().sockets;
    const Time now = read_clock();
    Time next = now + std::chrono::hours(1);
    waits.resize(2);
    for (const auto& socket : sockets) {
      next = std::min(next, serve(*socket, now));
      waits.push_back({socket->descriptor.get(), static_cast<short>(socket->blocked ? POLLIN | POLLOUT : POLLIN), 0});
    }
    lock.unlock();
    const int64_t left = std::max(next - read_clock(), Duration()).count();
    const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
    ppoll(waits.data(), waits.size(), &timeout, nullptr);
  }
}

}  // namespace

int attempt(const std::function<void()>& call) {
  const std::lock_guard lock(nic().mutex);
  try {
    call();
    return 0;
  } catch (const Refusal& refusal) {
    return refusal.error;
  }
}

void refuse(int error) { throw Refusal{error}; }

void breach(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments);
  va_end(arguments);
}

void require(bool holds, const char* format, ...) {
  if (holds) return;
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments);
  va_end(arguments);
  refuse(EINVAL);
}

void require_unused(int users, const char* what) {
  if (users == 0) return;
  breach("%s is destroyed while %d objects use it", what, users);
  refuse(EBUSY);
}

void give_up(const std::string& why) {
  std::fprintf(stderr, "stand-in NIC: %s\n", why.c_str());
  std::abort();
}

sim::Dice& dice() {
  static sim::Dice only(chosen_seed());
  return only;
}

void hand_out(const void* handle, Handle kind) { nic().handles[handle] = kind; }

void require_known(const void* handle, Handle kind) {
  constexpr std::array kNames{"context", "PD", "MR", "CQ", "QP", "MRC context", "MRC CQ", "MRC QP", "MRC hint"};
  const auto found = nic().handles.find(handle);
  require(found != nic().handles.end() && found->second == kind, "%p is no live %s", handle,
          kNames[static_cast<size_t>(kind)]);
}

void take_back(const void* handle) { nic().handles.erase(handle); }

Context& context_of(ibv_context* context) {
  require_known(context, Handle::context);
  return *static_cast<Context*>(verbs_get_ctx(context));
}

Pd& pd_of(ibv_pd* pd) {
  require_known(pd, Handle::pd);
  return *static_cast<Pd*>(pd);
}

Events::Events() : ready(eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC)) {}

void Events::raise(const ibv_async_event& event) {
  queue.push_back(event);
  eventfd_write(ready.get(), 1);
}

int Events::take(ibv_async_event& event) {
  for (std::unique_lock lock(nic().mutex);;) {
    ++waiters;
    lock.unlock();
    eventfd_t one = 0;
    const int error = eventfd_read(ready.get(), &one) == 0 ? 0 : errno;
    lock.lock();
    --waiters;
    if (error != 0) return error;
    if (queue.empty()) continue;
    event = queue.front();
    queue.pop_front();
    nic().unacknowledged.insert(queue_of(event));
    return 0;
  }
}

void acknowledge(const ibv_async_event& event) {
  require(!nic().unacknowledged.extract(queue_of(event)).empty(), "an event is acknowledged that was not taken");
}

void forget_events(Opening& opening, const void* queue) {
  require(!nic().unacknowledged.contains(queue), "destroying a queue with an unacknowledged event blocks for ever");
  std::erase_if(opening.events.queue, [&](const ibv_async_event& event) { return queue_of(event) == queue; });
}

void open(Opening& opening) {
  const std::scoped_lock lifecycle(nic().lifecycle);
  const std::scoped_lock lock(nic().mutex);
  if (!nic().thread.joinable()) {
    nic().bell = Descriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
    nic().stopping = nic().rung = false;
    nic().thread = start_thread("stand-in NIC", [links = watch_links()] { run(links); });
  }
  refresh_ports(opening.device);
  nic().openings.insert(&opening);
}

void close(Opening& opening, const void* handle) {
  require_unused(opening.children, "a context");
  require(opening.events.waiters == 0, "a context is closed while a thread waits for its events");
  require(nic().openings.size() > 1 || nic().unacknowledged.empty(), "an event was never acknowledged");
  nic().openings.erase(&opening);
  take_back(handle);
}

void stop_if_closed() {
  const std::scoped_lock lifecycle(nic().lifecycle);
  {
    const std::scoped_lock lock(nic().mutex);
    if (any_open() || !nic().thread.joinable()) return;
    nic().stopping = true;
    ring();
  }
  nic().thread.join();
  nic().bell = Descriptor();
}

bool any_open() { return !nic().openings.empty(); }

void wake(Qp& qp) {
  qp.socket->awake.insert(qp.qp_num & 0xff);
  ring();
}

void wake_all() {
  for (const auto& socket : nic().sockets)
    for (const auto& [index, qp] : socket->qps) wake(*qp);
}

Socket::Socket(const Device& owner)
    : device(owner), descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const int fd = descriptor.get();
  if (fd < 0) refuse(errno);
  const auto set = [&](int option, int value) { return setsockopt(fd, SOL_SOCKET, option, &value, sizeof value) == 0; };
  if (!set(SO_RCVBUFFORCE, 32 << 20)) set(SO_RCVBUF, 32 << 20);
  if (!device.on_loopback()) {
    // A short queue makes a shaped link push back, as a lossless fabric does, and not drop.
    set(SO_SNDBUF, 64 << 10);
    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device.interface.c_str(), device.interface.size());
  }
  sockaddr_in own{.sin_family = AF_INET, .sin_addr = device.address};
  socklen_t size = sizeof own;
  auto* generic = reinterpret_cast<sockaddr*>(&own);
  if (bind(fd, generic, size) != 0 || getsockname(fd, generic, &size) != 0) refuse(errno);
  port = ntohs(own.sin_port);
}

bool Socket::send(const Qp& from, const Packet& packet, Bytes payload) {
  sockaddr_in to{.sin_family = AF_INET, .sin_port = htons(packet.qp >> 8), .sin_addr = device.address};
  if (!device.on_loopback()) {
    std::memcpy(&to.sin_addr, &from.route.to[12], sizeof to.sin_addr);
    if (!in_test_range(to.sin_addr)) return true;
  }
  if (!from.port().up || is_cut(device) || flow_megabits(from.record.attr.ah_attr.grh.flow_label) == 0) return true;
  iovec parts[] = {{const_cast<Packet*>(&packet), sizeof packet}, {payload.data(), payload.size()}};
  const msghdr message{.msg_name = &to, .msg_namelen = sizeof to, .msg_iov = parts, .msg_iovlen = 2};
  blocked = blocked || (sendmsg(descriptor.get(), &message, 0) < 0 && errno == EAGAIN);
  return !blocked;
}

void attach(Qp& qp) {
  auto& sockets = nic().sockets;
  const auto found = std::find_if(sockets.begin(), sockets.end(), [&](const auto& socket) {
    return &socket->device == &qp.opening.device && socket->qps.size() < 256;
  });
  Socket& socket =
      found != sockets.end() ? **found : *sockets.emplace_back(std::make_shared<Socket>(qp.opening.device));
  while (!socket.qps.emplace(++socket.last_index, &qp).second) continue;
  qp.socket = &socket;
  qp.qp_num = socket.port << 8 | socket.last_index;
  if (socket.qps.size() == 1) ring();
}

void detach(Qp& qp) {
  qp.socket->qps.erase(qp.qp_num & 0xff);
  qp.socket->awake.erase(qp.qp_num & 0xff);
  if (std::erase_if(nic().sockets, [](const auto& socket) { return socket->qps.empty(); }) > 0) ring();
}

double flow_megabits(uint32_t label) {
  const auto found = nic().flows.find(label);
  return found != nic().flows.end() ? found->second : -1;
}

void set_flow(uint32_t label, double megabits) {
  attempt([&] { nic().flows[label] = megabits; });
}

void set_port(const std::string& device, int port, bool up) {
  attempt([&] {
    device_named(device).ports.at(port - 1).enabled = up;
    refresh_ports(device_named(device));
  });
}

void raise_event(const std::string& device, ibv_event_type type, int port) {
  attempt([&] { announce(device_named(device), type, port); });
}

void tolerate_breaches() {
  attempt([] { nic().tolerant = true; });
}

std::vector<std::string> take_breaches() {
  const std::lock_guard lock(nic().mutex);
  return std::exchange(nic().breaches, {});
}

}  // namespace braid::standin
