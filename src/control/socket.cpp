#include "control/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "base/error.h"

namespace braid::control {
namespace {

int open_socket(const sockaddr_storage& address) {
  return ::socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void set_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace

Descriptor listen_on(SocketAddress& address) {
  sockaddr_storage storage{};
  socklen_t length = to_sockaddr(address, storage);
  auto* raw = reinterpret_cast<sockaddr*>(&storage);
  const std::string doing = "listen on " + to_text(address.ip);
  Descriptor socket(checked(open_socket(storage), doing.c_str()));
  checked(::bind(socket.get(), raw, length), doing.c_str());
  checked(::listen(socket.get(), SOMAXCONN), doing.c_str());
  checked(::getsockname(socket.get(), raw, &length), doing.c_str());
  address = from_sockaddr(*raw);
  return socket;
}

Descriptor start_connecting(const SocketAddress& address, int& error) {
  sockaddr_storage storage{};
  const socklen_t length = to_sockaddr(address, storage);
  Descriptor socket(open_socket(storage));
  const bool started =
      socket.get() >= 0 &&
      (::connect(socket.get(), reinterpret_cast<sockaddr*>(&storage), length) == 0 || errno == EINPROGRESS);
  error = started ? 0 : errno;
  return socket;
}

void configure_link(int socket, Duration timeout) {
  constexpr int kProbes = 4;
  constexpr int kLongestInterval = 32767;  // The kernel's limit.
  const auto interval = [&](int share) {
    return std::clamp(static_cast<int>(seconds(timeout)) / share, 1, kLongestInterval);
  };
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, interval(2));
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval(2 * kProbes));
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kProbes);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(seconds(timeout) * 1000));
}

}  // namespace braid::control
