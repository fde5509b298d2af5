#include "cli/team/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/number.h"
#include "base/socket.h"

namespace braid::cli {
namespace {

using namespace std::chrono_literals;

/// So that one address that drops packets does not use up the time of the others.
constexpr Seconds kLongestAttempt{5};

struct Addresses {
  explicit Addresses(const Endpoint& endpoint, int flags = 0) {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    error = getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
    first.reset(found);
  }
  void require_for(const Endpoint& endpoint) const {
    if (error != 0)
      throw BadInput(formatted("cannot resolve {}: {}; check the name", endpoint.host, gai_strerror(error)));
  }

  std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> first{nullptr, freeaddrinfo};
  int error = 0;
};

Channel open_for(const addrinfo& address) { return Channel(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

Endpoint end_of(const Channel& channel, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  if (ask(channel.socket(), address, &length) == 0)
    getnameinfo(address, length, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  constexpr std::string_view kMapped = "::ffff:";
  const bool mapped = std::string_view(host).starts_with(kMapped);
  return {host + (mapped ? kMapped.size() : 0), parse_all<uint16_t>(port).value_or(0)};
}

}  // namespace

Endpoint Endpoint::parse(const std::string& text, std::optional<uint16_t> usual_port) {
  const size_t colon = text.rfind(':');
  const bool bare = colon == std::string::npos || text.ends_with(']') ||
                    (usual_port && !text.starts_with('[') && text.find(':') != colon);
  std::string host = bare ? text : text.substr(0, colon);
  const std::optional<uint16_t> port =
      bare ? usual_port : parse_all<uint16_t>(std::string_view(text).substr(colon + 1));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || !port)
    throw BadInput(formatted("\"{}\" is not HOST:PORT; write it like node1:18515 or [::1]:18515", text));
  return {host, *port};
}

std::string Endpoint::text() const {
  if (host.empty()) return formatted("port {}", port);
  return host.find(':') != std::string::npos ? formatted("[{}]:{}", host, port) : formatted("{}:{}", host, port);
}

bool Endpoint::is_numeric() const { return Addresses(*this, AI_NUMERICHOST).error == 0; }

Channel listen_at(const Endpoint& endpoint, const char* advice) {
  const bool has_ipv6 = Channel(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).socket() >= 0;
  const std::string every = has_ipv6 ? "::" : "0.0.0.0";
  const Addresses addresses({endpoint.host.empty() ? every : endpoint.host, endpoint.port});
  addresses.require_for(endpoint);
  const addrinfo& address = *addresses.first;
  Channel listener = open_for(address);
  set_option(listener.socket(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.ai_family == AF_INET6) set_option(listener.socket(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener.socket(), address.ai_addr, address.ai_addrlen) != 0 || listen(listener.socket(), SOMAXCONN) != 0)
    throw BadInput(formatted("cannot listen on {}: {}; {}", endpoint.text(), describe_errno(errno), advice));
  return listener;
}

Channel dial(const Endpoint& endpoint, Seconds timeout, bool awaits_name, const std::string& advice) {
  const auto deadline = read_clock() + timeout;
  std::string cause;
  for (Duration pause = 20ms;; pause = std::min<Duration>(2 * pause, 1s)) {
    const Addresses addresses(endpoint);
    if (!awaits_name) addresses.require_for(endpoint);
    if (addresses.error != 0) cause = gai_strerror(addresses.error);
    for (const addrinfo* address = addresses.first.get(); address; address = address->ai_next) {
      Channel channel = open_for(*address);
      set_up(channel, std::min(timeout, kLongestAttempt));
      if (connect(channel.socket(), address->ai_addr, address->ai_addrlen) == 0) return channel;
      cause = describe_errno(errno == EINPROGRESS ? ETIMEDOUT : errno);
    }
    if (read_clock() >= deadline) break;
    std::this_thread::sleep_for(pause);
  }
  throw Error(Fault::remote, "cannot connect to {}: {}; {}", endpoint.text(), cause, advice);
}

void set_up(const Channel& channel, Seconds limit) {
  const int socket = channel.socket();
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL}) set_option(socket, IPPROTO_TCP, option, 10);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 90'000);
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(limit).count();
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    set_option(socket, SOL_SOCKET, option, timeval{micros / 1'000'000, micros % 1'000'000});
}

Endpoint own_end_of(const Channel& channel) { return end_of(channel, getsockname); }
Endpoint other_end_of(const Channel& channel) { return end_of(channel, getpeername); }

bool is_this_host(const std::string& host) {
  const Addresses addresses({host, 0});
  for (const addrinfo* address = addresses.first.get(); address; address = address->ai_next)
    if (bind(open_for(*address).socket(), address->ai_addr, address->ai_addrlen) == 0) return true;
  return false;
}

}  // namespace braid::cli
