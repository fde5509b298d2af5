#include "scale/usage.h"

#include <netinet/in.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/ip_address.h"

namespace braid::scale {
namespace {

int option_of(int socket, int option) {
  int value = 0;
  socklen_t length = sizeof value;
  return ::getsockopt(socket, SOL_SOCKET, option, &value, &length) == 0 ? value : 0;
}

}  // namespace

Usage Usage::take() {
  Usage usage;
  std::ifstream("/proc/self/statm") >> usage.resident_bytes >> usage.resident_bytes;
  usage.resident_bytes *= ::sysconf(_SC_PAGESIZE);
  usage.threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  std::set<uint16_t> ports;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    ++usage.descriptors;
    const int fd = std::stoi(entry.path().filename());
    if (option_of(fd, SO_PROTOCOL) != IPPROTO_TCP) continue;
    sockaddr_storage address{};
    socklen_t length = sizeof address;
    if (option_of(fd, SO_ACCEPTCONN) == 0)
      ++usage.tcp_connections;
    else if (::getsockname(fd, reinterpret_cast<sockaddr*>(&address), &length) == 0)
      ports.insert(from_sockaddr(reinterpret_cast<sockaddr&>(address)).port);
  }
  usage.listening_ports = std::ssize(ports);
  return usage;
}

Usage Usage::operator-(const Usage& before) const {
  return {descriptors - before.descriptors, tcp_connections - before.tcp_connections,
          listening_ports - before.listening_ports, threads - before.threads, resident_bytes - before.resident_bytes};
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace braid::scale
