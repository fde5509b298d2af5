#include "ofi/doorway.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <climits>

#include "base/descriptor.h"
#include "base/ip_address.h"

namespace braid::ofi {
namespace {

/// More descriptors than other threads can open while an endpoint is made.
constexpr int kMargin = 1024;

bool listens_at(int socket, const SocketAddress& wanted) {
  int listening = 0;
  socklen_t length = sizeof listening;
  if (::getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length) != 0 || listening == 0) return false;
  sockaddr_storage storage{};
  auto* raw = reinterpret_cast<sockaddr*>(&storage);
  length = sizeof storage;
  if (::getsockname(socket, raw, &length) != 0 || (raw->sa_family != AF_INET && raw->sa_family != AF_INET6))
    return false;
  const SocketAddress found = from_sockaddr(*raw);
  return found.ip == wanted.ip && found.port == wanted.port;
}

}  // namespace

int Doorway::next_descriptor() { return Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(); }

Doorway::Doorway(const sockaddr& address, int likely) {
  const SocketAddress wanted = from_sockaddr(address);
  if (listens_at(likely, wanted)) socket_ = likely;
  for (int socket = 0; socket_ < 0 && socket < likely + kMargin; ++socket)
    if (listens_at(socket, wanted)) socket_ = socket;
  constexpr int kLongest = INT_MAX;  // The kernel makes it about eight hours.
  if (socket_ >= 0) ::setsockopt(socket_, IPPROTO_TCP, TCP_DEFER_ACCEPT, &kLongest, sizeof kLongest);
}

void Doorway::shut() const {
  if (socket_ >= 0) ::shutdown(socket_, SHUT_RDWR);
}

}  // namespace braid::ofi
