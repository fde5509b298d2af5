#include "control/multiplexer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "base/socket.h"
#include "control/codec.h"

namespace braid::control {
namespace {

using namespace std::chrono_literals;
using Kind = FramedSocket::Kind;

/// A socket that has brought something this lately works, and a link on it that gets no answer has a slow peer.
constexpr Duration kFresh = 100ms;
/// A socket that has brought nothing yet is shared for this long.
constexpr Duration kLongestCall = 200ms;
/// Segments of this size pass any network, so a link with the wrong MTU can still be agreed to be down.
constexpr int kSegmentBytes = 1200;

}  // namespace

void Multiplexer::attach(ContextLinks& context) {
  const std::lock_guard lock(mutex_);
  contexts_[context.context()].context = &context;
}

void Multiplexer::flush(ContextLinks& context) noexcept {
  const std::lock_guard lock(mutex_);
  run_commands(context, Kind::close);
  settle();
}

void Multiplexer::detach(ContextLinks& context) noexcept {
  const std::lock_guard lock(mutex_);
  run_commands(context, Kind::leave);
  if (const auto found = contexts_.find(context.context()); found != contexts_.end()) {
    while (!found->second.links.empty()) close_link(found->second.links.front(), Kind::leave);
    contexts_.erase(found);
  }
  settle();
}

void Multiplexer::run_commands(ContextLinks& context, Kind closing) noexcept {
  const std::vector<ContextLinks::Command> commands = context.take_commands();
  if (!contexts_.contains(context.context())) return;
  const auto run = [&](const ContextLinks::Command& command) {
    if (const auto* call = std::get_if<ContextLinks::Dial>(&command.body)) return dial(context, command.link, *call);
    const auto found = links_.find(command.link);
    if (found == links_.end()) return;
    Link& link = found->second;
    FramedSocket& stream = link.socket->stream;
    if (std::holds_alternative<ContextLinks::Check>(command.body))
      return context.report({link.id, ContextLinks::Check{stream.acknowledged() >= link.end}});
    const auto* packet = std::get_if<ControlPacket>(&command.body);
    if (packet == nullptr) return close_link(link, closing);
    stream.add({Kind::packet, link.number, encode(*packet)});
    link.end = stream.added();
    touched_.add(*link.socket);
  };
  if (!despite_no_memory([&] { std::ranges::for_each(commands, run); })) context.on_no_memory();
}

Multiplexer::Socket* Multiplexer::find_socket(const ContextLinks::Dial& call) {
  const Handshake& handshake = call.handshake;
  if (handshake.version != kWireVersion) return nullptr;
  const bool first_call = handshake.round == 1 && handshake.to_session == 0;
  const Time now = read_clock();
  const auto carries_this_channel = [&](const auto& entry) {
    return entry.second->context->context() == handshake.from_context && entry.second->peer == handshake.to_context;
  };
  Socket* best = nullptr;
  for (auto [next, end] = by_process_.equal_range(process_of(handshake.to_context)); next != end; ++next) {
    Socket& socket = *next->second;
    if (!first_call && socket.heard_at && now - *socket.heard_at > kFresh)
      socket.suspect |= std::ranges::any_of(socket.links, carries_this_channel);
    const bool same_way = socket.address && socket.address->ip == call.address.ip &&
                          socket.address->port == call.address.port && socket.source == call.source;
    if (socket.suspect || !socket.stream.failure().empty() || (!socket.heard_at && now - socket.made_at > kLongestCall))
      continue;
    if ((same_way || (first_call && socket.heard_at)) && (best == nullptr || socket.heard_at > best->heard_at))
      best = &socket;
  }
  return best;
}

void Multiplexer::dial(ContextLinks& context, LinkId id, const ContextLinks::Dial& call) {
  if (Socket* shared = find_socket(call)) {
    const Link& link = add_link(context, id, call.handshake.to_context, *shared, shared->next_number += 2);
    shared->stream.add({Kind::open, link.number, FramedSocket::bytes_of(call.handshake)});
    // An older socket does not show that the host is still up.
    if (!shared->connecting && !shared->heard_at) context.report({id, ContextLinks::Connected{}});
    return;
  }
  OwnSocket fd = open_socket(call.address.ip);
  if (fd.get() >= 0) set_option(fd.get(), IPPROTO_TCP, TCP_MAXSEG, kSegmentBytes);
  const int error = fd.get() < 0 ? errno : start_connecting(fd.get(), call.source, call.address);
  Socket& socket = add_socket(error == 0 ? std::move(fd) : OwnSocket(), process_of(call.handshake.to_context));
  socket.address = call.address;
  socket.source = call.source;
  socket.connecting = true;
  add_link(context, id, call.handshake.to_context, socket, 0);
  socket.stream.add_first(call.handshake);
  if (error != 0) socket.stream.fail(error);
}

Multiplexer::Socket& Multiplexer::add_socket(OwnSocket fd, uint32_t process) {
  const uint64_t id = ++last_id_;
  Socket& socket = sockets_.try_emplace(id, id, std::move(fd)).first->second;
  touched_.add(socket);
  socket.process = process;
  by_process_.emplace(process, &socket);
  if (socket.stream.fd() >= 0 && !poller_.try_watch(socket.stream.fd(), EPOLLIN | EPOLLOUT | EPOLLET, id))
    socket.stream.fail(errno);
  return socket;
}

Multiplexer::Link& Multiplexer::add_link(ContextLinks& context, LinkId id, uint64_t peer, Socket& socket,
                                         uint32_t number) {
  touched_.add(socket);
  Link& link = links_[id];
  link.id = id;
  link.context = &context;
  link.peer = peer;
  link.socket = &socket;
  link.number = number;
  try {
    socket.links.emplace(number, &link);
  } catch (...) {
    links_.erase(id);
    throw;
  }
  contexts_.at(context.context()).links.add(link);
  return link;
}

void Multiplexer::close_link(Link& link, Kind kind) noexcept {
  Socket& socket = *link.socket;
  socket.suspect |= !link.answered;
  if (!despite_no_memory([&] { socket.stream.add({kind, link.number}); })) ::shutdown(socket.stream.fd(), SHUT_RDWR);
  remove_link(link);
}

void Multiplexer::remove_link(Link& link) noexcept {
  touched_.add(*link.socket);
  link.socket->links.erase(link.number);
  const LinkId id = link.id;
  links_.erase(id);
}

void Multiplexer::on_call(OwnSocket fd, const Handshake& handshake) {
  const std::lock_guard lock(mutex_);
  const auto called = contexts_.find(handshake.to_context);
  if (called == contexts_.end()) return;
  const auto take = [&] {
    Socket& socket = add_socket(std::move(fd), process_of(handshake.from_context));
    socket.next_number = 1;
    socket.heard_at = read_clock();
    accept_link(socket, 0, handshake);
  };
  if (!despite_no_memory(take)) called->second.context->on_no_memory();
  settle();
}

void Multiplexer::accept_link(Socket& socket, uint32_t number, const Handshake& handshake) {
  const auto called = contexts_.find(handshake.to_context);
  if (called == contexts_.end()) return socket.stream.add({Kind::close, number});
  Link& link = add_link(*called->second.context, new_link_id(), handshake.from_context, socket, number);
  link.answered = true;
  link.context->report({link.id, handshake});
}

void Multiplexer::on_ready(uint64_t id) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = sockets_.find(id);
  if (found == sockets_.end()) return;
  Socket& socket = found->second;
  touched_.add(socket);
  // Whoever it was for, a message may be lost.
  if (!despite_no_memory([&] { receive(socket); })) {
    for (const auto& [number, link] : socket.links) link->context->on_no_memory();
    while (!socket.links.empty()) remove_link(*socket.links.begin()->second);
  }
  settle();
}

void Multiplexer::receive(Socket& socket) {
  if (socket.connecting) {
    int error = 0;
    socklen_t length = sizeof error;
    ::getsockopt(socket.stream.fd(), SOL_SOCKET, SO_ERROR, &error, &length);
    if (error != 0) return socket.stream.fail(error);
    socket.connecting = false;
    for (const auto& [number, link] : socket.links) link->context->report({link->id, ContextLinks::Connected{}});
  }
  if (!socket.stream.read()) return;
  socket.heard_at = read_clock();
  socket.suspect = false;
  while (const auto frame = socket.stream.next()) handle(socket, *frame);
}

void Multiplexer::handle(Socket& socket, const FramedSocket::Frame& frame) {
  const auto found = socket.links.find(frame.link);
  if (frame.kind == Kind::open) {
    Bytes body = std::as_bytes(std::span(frame.body));
    const auto handshake = take<Handshake>(body);
    if (!handshake || found != socket.links.end() || frame.link % 2 == socket.next_number % 2)
      return socket.stream.fail("a message cannot be read");
    return accept_link(socket, frame.link, *handshake);
  }
  if (found == socket.links.end()) return;
  Link& link = *found->second;
  if (frame.kind != Kind::packet)
    return report_end(link, "closed", frame.kind == Kind::leave ? LinkEnd::gone : LinkEnd::refused);
  auto packet = decode(frame.body);
  if (!packet) {
    socket.stream.add({Kind::close, link.number});
    return report_end(link, "a message cannot be read", LinkEnd::lost);
  }
  link.answered = true;
  link.context->report({link.id, std::move(*packet)});
}

void Multiplexer::report_end(Link& link, std::string_view cause, LinkEnd how) {
  const std::optional<SocketAddress>& address = link.socket->address;
  const std::string where = address ? " to " + to_text(*address) : "";
  link.context->report({link.id, ContextLinks::Closed{formatted("control link{}: {}", where, cause), how}});
  remove_link(link);
}

void Multiplexer::settle() noexcept {
  while (!touched_.empty()) {
    Socket& socket = touched_.front();
    const FramedSocket& stream = socket.stream;
    while (!stream.failure().empty() && !socket.links.empty()) {
      Link& link = *socket.links.begin()->second;
      // The other end closes a socket with its last link, and may have done so while this one was being opened.
      const bool was_open = link.answered || link.number == 0 || socket.connecting;
      const LinkEnd if_refused = was_open ? LinkEnd::refused : LinkEnd::stale;
      const LinkEnd how = stream.refused() ? if_refused : LinkEnd::lost;
      if (despite_no_memory([&] { report_end(link, stream.failure(), how); })) continue;
      link.context->on_no_memory();
      remove_link(link);
    }
    decltype(touched_)::remove(socket);
    if (!socket.connecting) socket.stream.write();
    if (!socket.links.empty()) continue;
    poller_.forget(stream.fd());
    const auto [first, end] = by_process_.equal_range(socket.process);
    const auto listed = std::find_if(first, end, [&](const auto& entry) { return entry.second == &socket; });
    if (listed != end) by_process_.erase(listed);
    const uint64_t id = socket.id;
    sockets_.erase(id);
  }
}

}  // namespace braid::control
