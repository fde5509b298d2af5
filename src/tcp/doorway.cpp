#include "tcp/doorway.h"

#include <sys/stat.h>

#include <climits>
#include <fstream>
#include <string>

#include "base/descriptor.h"
#include "base/error.h"
#include "tcp/tcp_info.h"

namespace braid::ofi {
namespace {

/// More descriptors than other threads can open while an endpoint is made.
constexpr int kMargin = 1024;

bool is_at(int socket, const SocketAddress& wanted) {
  sockaddr_storage storage{};
  auto* raw = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  if (::getsockname(socket, raw, &length) != 0 || (raw->sa_family != AF_INET && raw->sa_family != AF_INET6))
    return false;
  const SocketAddress found = from_sockaddr(*raw);
  return found.ip == wanted.ip && found.port == wanted.port;
}

bool listens_at(int socket, const SocketAddress& wanted) {
  int listening = 0;
  socklen_t length = sizeof listening;
  return ::getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length) == 0 && listening != 0 &&
         is_at(socket, wanted);
}

bool is_vacant(const SocketAddress& address) {
  sockaddr_storage storage{};
  const socklen_t length = to_sockaddr(address, storage);
  const Descriptor probe(::socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&storage), length) == 0;
}

/// The provider answers a request as soon as it has read it.
bool is_unanswered(int socket) {
  tcp_info info{};
  socklen_t length = sizeof info;
  return ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 && info.tcpi_data_segs_out == 0 &&
         (info.tcpi_state == kTcpEstablished || info.tcpi_state == kTcpCloseWait);
}

/// 0 if it is closed.
ino_t inode_of(int socket) {
  struct stat facts {};
  return ::fstat(socket, &facts) == 0 ? facts.st_ino : 0;
}

/// No open descriptor is as high as this.
int descriptor_table_size() {
  int size = 0;
  despite_no_memory([&] {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "FDSize:") continue;
    status >> size;
  });
  // Reading that takes memory and a descriptor, and this may be the close that follows a lack of either.
  return size > 0 ? size : ::getdtablesize();
}

}  // namespace

int Doorway::next_descriptor() { return Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(); }

Doorway::Doorway(const sockaddr& address, int likely) : address_(from_sockaddr(address)) {
  if (listens_at(likely, address_)) socket_ = likely;
  for (int socket = 0; socket_ < 0 && socket < likely + kMargin; ++socket)
    if (listens_at(socket, address_)) socket_ = socket;
  constexpr int kLongest = INT_MAX;  // The kernel makes it about eight hours.
  if (socket_ >= 0) ::setsockopt(socket_, IPPROTO_TCP, TCP_DEFER_ACCEPT, &kLongest, sizeof kLongest);
}

std::vector<Doorway::Caller> Doorway::shut(bool caller_is_in) const {
  if (socket_ < 0) return {};
  ::shutdown(socket_, SHUT_RDWR);
  // The search costs a system call for each descriptor of the process.
  if (caller_is_in || is_vacant(address_)) return {};
  std::vector<Caller> unanswered;
  for (int socket = descriptor_table_size() - 1; socket >= 0; --socket) {
    if (!is_at(socket, address_) || !is_unanswered(socket)) continue;
    ::shutdown(socket, SHUT_RD);
    despite_no_memory([&] { unanswered.push_back({socket, inode_of(socket)}); });
  }
  return unanswered;
}

void Doorway::close_forgotten(const std::vector<Caller>& unanswered) {
  for (const auto [socket, inode] : unanswered)
    if (inode != 0 && inode_of(socket) == inode) ::close(socket);
}

}  // namespace braid::ofi
