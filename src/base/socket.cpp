#include "base/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <climits>

#include "base/descriptor_limit.h"
#include "base/error.h"

namespace braid {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// There are no keep-alives: the core asks when it needs to know.
OwnSocket without_delay(int fd) {
  if (fd >= 0) set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return OwnSocket(fd);
}

// A socket that is bound to a link-local address calls by that interface.
int bind_to(int socket, const OwnAddress& address, int port) {
  sockaddr_storage storage{};
  const socklen_t length = to_sockaddr({address.ip, static_cast<uint16_t>(port)}, storage);
  if (!is_ipv4(address.ip)) reinterpret_cast<sockaddr_in6&>(storage).sin6_scope_id = address.scope;
  return ::bind(socket, reinterpret_cast<sockaddr*>(&storage), length);
}

}  // namespace

OwnSocket open_socket(const IpAddress& kind) {
  return without_delay(
      with_headroom([&] { return ::socket(is_ipv4(kind) ? AF_INET : AF_INET6, SOCK_STREAM | kFlags, 0); }));
}

OwnSocket accept_from(const OwnSocket& listener) {
  return without_delay(with_headroom([&] { return ::accept4(listener.get(), nullptr, nullptr, kFlags); }));
}

OwnSocket listen_on(const OwnAddress& address, uint16_t& port, const std::optional<PortRange>& allowed) {
  const std::string doing = "listen on " + to_text(address.ip);
  OwnSocket socket;
  const auto listens = [&](int tried) {
    socket = open_socket(address.ip);
    checked(socket.get(), doing.c_str());
    // A NIC that is down may have lost its address for now.
    set_option(socket.get(), IPPROTO_IP, IP_FREEBIND, 1);
    // The connections of the last job linger on its ports for a minute.
    if (allowed) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    // The kernel cuts the queue down to net.core.somaxconn.
    return bind_to(socket.get(), address, tried) == 0 && ::listen(socket.get(), INT_MAX) == 0;
  };
  const PortRange range = allowed.value_or(PortRange());
  bool found = port != 0 && listens(port);
  for (int next = range.first; !found && next <= range.last; ++next) found = listens(next);
  if (const int error = errno; !found && allowed)
    throw Error(Fault::usage, "cannot {} within BRAID_PORTS={}-{} ({}); allow a free port for each process of a host",
                doing, range.first, range.last, describe_errno(error));
  checked(found ? 0 : -1, doing.c_str());
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;
  checked(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&storage), &length), doing.c_str());
  port = from_sockaddr(reinterpret_cast<sockaddr&>(storage)).port;
  return socket;
}

OwnSocket listen_beside(const OwnSocket& first, const SocketAddress& address, const std::string& nic) {
  OwnSocket socket = open_socket(address.ip);
  if (socket.get() < 0 || !bind_to_nic(socket.get(), nic)) return {};
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  for (const int sharer : {first.get(), socket.get()}) set_option(sharer, SOL_SOCKET, SO_REUSEPORT, 1);
  if (bind_to(socket.get(), {address.ip}, address.port) != 0 || ::listen(socket.get(), INT_MAX) != 0) return {};
  return socket;
}

bool bind_to_nic(int socket, const std::string& nic) {
  return ::setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, nic.data(), static_cast<socklen_t>(nic.size())) == 0;
}

int start_connecting(int socket, const std::optional<OwnAddress>& source, const SocketAddress& address) {
  if (source) {
    // The port is then chosen for each destination, so that a host does not run out of them.
    set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (bind_to(socket, *source, 0) != 0) return errno;
  }
  sockaddr_storage storage{};
  const socklen_t length = to_sockaddr(address, storage);
  return ::connect(socket, reinterpret_cast<sockaddr*>(&storage), length) == 0 || errno == EINPROGRESS ? 0 : errno;
}

}  // namespace braid
