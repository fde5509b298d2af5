#include "ofi/other/tcp_teardown.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>

#include <cstring>

#include "base/descriptor.h"
#include "base/number.h"

namespace braid::ofi::other {
namespace {

/// Whether it is a TCP socket on this address that has sent nothing: the listener, or a call that awaits its answer.
bool is_silent_on(int socket, const SocketAddress& address) {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;
  if (::getsockname(socket, reinterpret_cast<sockaddr*>(&storage), &length) != 0) return false;
  if (storage.ss_family != AF_INET && storage.ss_family != AF_INET6) return false;
  const SocketAddress own = from_sockaddr(reinterpret_cast<sockaddr&>(storage));
  tcp_info info{.tcpi_data_segs_out = 1};  // An old kernel leaves it alone.
  length = sizeof info;
  return own.ip == address.ip && own.port == address.port &&
         ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 && info.tcpi_data_segs_out == 0;
}

/// Returns how many there are.
size_t shut_down_silent_sockets(const SocketAddress& address) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir("/proc/self/fd"), ::closedir);
  size_t count = 0;
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    const int number = parse_all<int>(entry->d_name).value_or(-1);
    if (!is_silent_on(number, address)) continue;
    // Another thread may close that number and use it again, but not a copy.
    const Descriptor copy(::fcntl(number, F_DUPFD_CLOEXEC, 0));
    if (!is_silent_on(copy.get(), address)) continue;
    ::shutdown(copy.get(), SHUT_RDWR);
    ++count;
  }
  return count;
}

}  // namespace

// The second round finds what was accepted during the first, and later ones what a poll had no room for.
void TcpTeardown::hang_up(const Endpoint& endpoint) const {
  sockaddr_storage name{};
  std::memcpy(&name, endpoint.name().data(), std::min(endpoint.name().size(), sizeof name));
  const SocketAddress address = from_sockaddr(reinterpret_cast<sockaddr&>(name));
  for (size_t before = SIZE_MAX;;) {
    const size_t left = drain_.lock().unlocked([&] { return shut_down_silent_sockets(address); });
    endpoint.nudge();
    if (left >= std::exchange(before, left)) return;
  }
}

Teardown::Ending TcpTeardown::prepare(Endpoint& endpoint) {
  hang_up(endpoint);
  return Teardown::prepare(endpoint);
}

void TcpTeardown::close_all() {
  for (const Endpoint* endpoint : nic_->all())
    if (endpoint->is_open()) hang_up(*endpoint);
}

}  // namespace braid::ofi::other
