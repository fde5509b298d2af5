#include "control/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/error.h"

namespace braid::control {
namespace {

int open_socket(const sockaddr_storage& address) {
  return ::socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void set_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

bool bind_source(int socket, const IpAddress& source) {
  sockaddr_storage storage{};
  const socklen_t length = to_sockaddr({source}, storage);
  set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
  return ::bind(socket, reinterpret_cast<sockaddr*>(&storage), length) == 0;
}

}  // namespace

OwnSocket listen_on(SocketAddress& address) {
  sockaddr_storage storage{};
  socklen_t length = to_sockaddr(address, storage);
  auto* raw = reinterpret_cast<sockaddr*>(&storage);
  const std::string doing = "listen on " + to_text(address.ip);
  OwnSocket socket(checked(open_socket(storage), doing.c_str()));
  // A NIC that is down may have lost its address for now.
  set_option(socket.get(), IPPROTO_IP, IP_FREEBIND, 1);
  checked(::bind(socket.get(), raw, length), doing.c_str());
  checked(::listen(socket.get(), SOMAXCONN), doing.c_str());
  checked(::getsockname(socket.get(), raw, &length), doing.c_str());
  address = from_sockaddr(*raw);
  return socket;
}

OwnSocket start_connecting(const std::optional<IpAddress>& source, const SocketAddress& address, int& error) {
  sockaddr_storage storage{};
  const socklen_t length = to_sockaddr(address, storage);
  OwnSocket socket(open_socket(storage));
  const bool started =
      socket.get() >= 0 && (!source || bind_source(socket.get(), *source)) &&
      (::connect(socket.get(), reinterpret_cast<sockaddr*>(&storage), length) == 0 || errno == EINPROGRESS);
  error = started ? 0 : errno;
  return socket;
}

void configure_link(int socket) { set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1); }

}  // namespace braid::control
