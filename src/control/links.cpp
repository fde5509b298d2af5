#include "control/links.h"

#include <cstring>

#include "base/log.h"
#include "control/codec.h"
#include "control/socket.h"

namespace braid::control {
namespace {

/// Above the ledgers of kMaxConnections / 4 connections with every receive open.
constexpr size_t kLongestLine = 256 << 20;

}  // namespace

Links::Links(uint64_t context, const std::vector<Nic>& nics, Duration timeout)
    : context_(context), timeout_(timeout), next_id_(nics.size()) {
  for (const Nic& nic : nics) {
    listeners_.push_back(listen_on(addresses_.emplace_back(SocketAddress{nic.ip})));
    poller_.watch(listeners_.back().get(), EPOLLIN, listeners_.size() - 1);
  }
}

void Links::Link::fail(int error) {
  failure = error == 0 ? "closed" : describe_errno(error);
  refused = error == 0 || error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
}

LinkId Links::dial(const std::optional<IpAddress>& source, const SocketAddress& address, const Handshake& handshake) {
  const LinkId id = next_id_++;
  int error = 0;
  Link& link = links_[id] = {.state = Link::State::dialling,
                             .socket = start_connecting(source, address, error),
                             .where = to_text(address),
                             .unsent = {reinterpret_cast<const char*>(&handshake), sizeof handshake}};
  if (error != 0) {
    link.fail(error);
    stillborn_.push_back(id);
    return id;
  }
  configure_link(link.socket.get());
  poller_.watch(link.socket.get(), EPOLLIN | EPOLLOUT, id);
  return id;
}

void Links::accept_all(int listener) {
  for (;;) {
    OwnSocket socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket.get() < 0) {
      if (errno != EAGAIN && errno != ECONNABORTED && !std::exchange(warned_, true))
        log::warn("cannot accept a control link: {}", describe_errno(errno));
      return;
    }
    configure_link(socket.get());
    poller_.watch(socket.get(), EPOLLIN, next_id_);
    strangers_.push_back(next_id_);
    links_[next_id_++] = {.state = Link::State::stranger, .socket = std::move(socket)};
  }
}

void Links::send(LinkId id, const ControlPacket& packet) {
  const auto found = links_.find(id);
  if (found == links_.end()) return;
  found->second.unsent += encode(packet);
  if (found->second.state == Link::State::open) write(id, found->second);
}

void Links::close(LinkId id) {
  const auto found = links_.find(id);
  if (found == links_.end()) return;
  poller_.forget(found->second.socket.get());
  links_.erase(found);
}

// A write error is left for read to find, so that what the peer said last is delivered first.
void Links::write(LinkId id, Link& link) {
  const ssize_t sent = ::send(link.socket.get(), link.unsent.data(), link.unsent.size(), MSG_NOSIGNAL);
  if (sent >= 0 || errno != EAGAIN) link.unsent.erase(0, static_cast<size_t>(sent));
  poller_.rewatch(link.socket.get(), link.unsent.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT, id);
}

void Links::read(Link& link) {
  std::array<char, 16 << 10> block;
  const size_t wanted = link.state == Link::State::stranger ? sizeof(Handshake) : kLongestLine;
  while (link.unread.size() < wanted) {
    const ssize_t got = ::recv(link.socket.get(), block.data(), block.size(), 0);
    if (got < 0 && errno == EAGAIN) return;
    if (got <= 0) return link.fail(got == 0 ? 0 : errno);
    link.unread.append(block.data(), static_cast<size_t>(got));
  }
  if (link.state == Link::State::open) link.failure = "a message is too long";
}

void Links::on_ready(LinkId id, Link& link, ControlEvents& events) {
  if (link.state == Link::State::dialling) {
    int error = 0;
    socklen_t length = sizeof error;
    ::getsockopt(link.socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
    if (error != 0) return link.fail(error);
    link.state = Link::State::open;
    events.on_connected(id);
  }
  if (!link.unsent.empty()) write(id, link);
  read(link);
}

// Any event may close the link, so it is looked up again after each.
void Links::deliver(LinkId id, ControlEvents& events) {
  if (Link& link = links_.at(id); link.state == Link::State::stranger) {
    if (link.unread.size() < sizeof(Handshake)) return link.failure.empty() ? void() : close(id);
    Handshake handshake;
    std::memcpy(&handshake, link.unread.data(), sizeof handshake);
    if (handshake.magic != kMagic || handshake.to_context != context_) return close(id);
    link.unread.erase(0, sizeof handshake);
    link.state = Link::State::open;
    events.on_handshake(id, handshake);
  }
  if (!links_.contains(id)) return;

  std::string& unread = links_.at(id).unread;
  const size_t whole = unread.rfind('\n') + 1;
  const std::string lines = unread.substr(0, whole);
  unread.erase(0, whole);
  for (size_t start = 0; start < whole;) {
    const size_t end = lines.find('\n', start);
    const auto packet = decode(std::string_view(lines).substr(start, end - start));
    if (!packet) {
      links_.at(id).failure = "a message cannot be read";
      break;
    }
    events.on_packet(id, *packet);
    if (!links_.contains(id)) return;
    start = end + 1;
  }

  const Link& link = links_.at(id);
  if (link.failure.empty()) return;
  const std::string cause =
      formatted("control link{}{}: {}", link.where.empty() ? "" : " to ", link.where, link.failure);
  const bool refused = link.refused;
  close(id);
  events.on_closed(id, cause, refused);
}

void Links::expire(Time now) {
  std::erase_if(strangers_, [&](LinkId id) {
    const auto found = links_.find(id);
    if (found == links_.end() || found->second.state == Link::State::open) return true;
    std::optional<Time>& deadline = found->second.deadline;
    if (!deadline) deadline = now + timeout_;
    if (now >= *deadline) close(id);
    return false;
  });
}

void Links::poll(ControlEvents& events, Time now) {
  for (const epoll_event& event : poller_.wait(0)) {
    const LinkId id = event.data.u64;
    if (id < listeners_.size()) {
      accept_all(listeners_[id].get());
    } else if (const auto found = links_.find(id); found != links_.end()) {
      on_ready(id, found->second, events);
      deliver(id, events);
    }
  }
  expire(now);
  for (const LinkId id : std::exchange(stillborn_, {}))
    if (links_.contains(id)) deliver(id, events);
}

}  // namespace braid::control
