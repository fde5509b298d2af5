#include "cli/bench/rendezvous.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/number.h"

namespace braid::cli {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;
using Greeting = std::array<char, 32>;
constexpr Greeting kGreeting{"braid bench " PACKAGE_VERSION};

struct WirePlan {
  double seconds;
  int32_t rounds;
  int32_t depth;
  uint64_t size_count;
  std::array<uint64_t, Plan::kMaxSizes> sizes;
};

Addresses resolve(const std::string& endpoint) {
  const size_t colon = endpoint.rfind(':');
  std::string host = endpoint.substr(0, colon);
  const std::string port = colon == std::string::npos ? "" : endpoint.substr(colon + 1);
  if (host.empty() || !parse_all<uint16_t>(port)) {
    throw BadInput(fmt::format("\"{}\" is not HOST:PORT; write it like node1:18515 or [::1]:18515", endpoint));
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found)) {
    throw BadInput(fmt::format("cannot resolve {}: {}; check the name", host, gai_strerror(error)));
  }
  return {found, freeaddrinfo};
}

template <typename T>
void set_option(const Channel& channel, int level, int option, T value) {
  setsockopt(channel.socket(), level, option, &value, sizeof value);
}

/// Zero means for ever.
void limit_waits(const Channel& channel, Seconds limit) {
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(limit).count();
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    set_option(channel, SOL_SOCKET, option, timeval{micros / 1'000'000, micros % 1'000'000});
  }
}

Channel open_socket(const addrinfo& address) {
  return Channel(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

Channel accept_one(const std::string& endpoint) {
  const Addresses address = resolve(endpoint);
  const Channel listener = open_socket(*address);
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(listener.socket(), address->ai_addr, address->ai_addrlen) != 0 || listen(listener.socket(), 1) != 0) {
    throw BadInput(fmt::format("cannot listen on {}: {}; give --listen an address of this host and a free port",
                               endpoint, describe_errno(errno)));
  }
  char port[NI_MAXSERV] = "";
  getsockname(listener.socket(), address->ai_addr, &address->ai_addrlen);
  getnameinfo(address->ai_addr, address->ai_addrlen, nullptr, 0, port, sizeof port, NI_NUMERICSERV);
  fmt::print(stderr, "listening on {}:{}\n", endpoint.substr(0, endpoint.rfind(':')), port);
  Channel accepted(accept4(listener.socket(), nullptr, nullptr, SOCK_CLOEXEC));
  require_system(accepted.socket() >= 0, "accept the other host");
  return accepted;
}

/// Keeps trying, so that a script may start the two sides in either order.
Channel dial(const std::string& endpoint, Seconds timeout) {
  const Addresses addresses = resolve(endpoint);
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  int error = 0;
  do {
    for (const addrinfo* address = addresses.get(); address; address = address->ai_next) {
      Channel channel = open_socket(*address);
      limit_waits(channel, timeout);
      if (connect(channel.socket(), address->ai_addr, address->ai_addrlen) == 0) return channel;
      error = errno == EINPROGRESS ? ETIMEDOUT : errno;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  } while (std::chrono::steady_clock::now() < deadline);
  fail("cannot connect to {}: {}; start `braid bench --listen` there", endpoint, describe_errno(error));
}

void send_plan(const Channel& channel, const Plan& plan) {
  WirePlan wire{plan.seconds, plan.rounds, plan.depth, plan.sizes.size(), {}};
  std::copy(plan.sizes.begin(), plan.sizes.end(), wire.sizes.begin());
  channel.send(wire);
}

Plan receive_plan(const Channel& channel) {
  const auto wire = channel.receive<WirePlan>();
  const bool sound = wire.seconds >= Plan::kMinSeconds && wire.seconds <= Plan::kMaxSeconds && wire.rounds >= 1 &&
                     wire.rounds <= Plan::kMaxRounds && wire.depth >= 1 && wire.size_count <= Plan::kMaxSizes &&
                     *std::max_element(wire.sizes.begin(), wire.sizes.end()) <= kLargestMessage;
  if (!sound) throw BadInput("the other host sent options that are out of range; run the same braid on both");
  return {{wire.sizes.begin(), wire.sizes.begin() + wire.size_count}, wire.rounds, wire.seconds, wire.depth};
}

}  // namespace

std::optional<Channel> meet_other_host(BenchOptions& options) {
  const bool listens = !options.listen.empty();
  if (!listens && options.connect.empty()) return std::nullopt;
  Channel channel = listens ? accept_one(options.listen) : dial(options.connect, options.timeout());
  set_option(channel, IPPROTO_TCP, TCP_NODELAY, 1);
  limit_waits(channel, options.timeout());

  if (channel.swap(kGreeting) != kGreeting) {
    throw BadInput(fmt::format("the other side is not {}; run the same version on both hosts", kGreeting.data()));
  }
  if (const auto theirs = channel.swap<uint64_t>(options.plugins.size()); theirs != options.plugins.size()) {
    throw BadInput(fmt::format("this host has {} plugins and the other has {}; give both the same --plugin list",
                               options.plugins.size(), theirs));
  }
  if (listens) {
    options.plan = receive_plan(channel);
  } else {
    send_plan(channel, options.plan);
  }
  limit_waits(channel, Seconds(0));  // From here on children use it, under their own deadline.
  return channel;
}

}  // namespace braid::cli
