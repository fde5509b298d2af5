#include "cli/bench/rendezvous.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "cli/say.h"
#include "cli/team/sockets.h"

namespace braid::cli {
namespace {

using Greeting = std::array<char, 32>;
constexpr Greeting kGreeting{"braid bench " PACKAGE_VERSION};

struct WirePlan {
  double seconds;
  int32_t rounds;
  int32_t depth;
  uint64_t size_count;
  std::array<uint64_t, Plan::kMaxSizes> sizes;
};

Channel accept_one(const Endpoint& endpoint) {
  const Channel listener = listen_at(endpoint, "give --listen an address of this host and a free port");
  say(stderr, "listening on {}", Endpoint{endpoint.host, own_end_of(listener).port}.text());
  Channel accepted(accept4(listener.socket(), nullptr, nullptr, SOCK_CLOEXEC));
  require_system(accepted.socket() >= 0, "accept the other host");
  return accepted;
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
  const Endpoint endpoint = Endpoint::parse(listens ? options.listen : options.connect);
  Channel channel =
      listens ? accept_one(endpoint) : dial(endpoint, options.timeout(), false, "start `braid bench --listen` there");
  set_up(channel, options.timeout());

  if (channel.swap(kGreeting) != kGreeting) {
    throw BadInput(formatted("the other side is not {}; run the same version on both hosts", kGreeting.data()));
  }
  if (const auto theirs = channel.swap<uint64_t>(options.plugins.size()); theirs != options.plugins.size()) {
    throw BadInput(formatted("this host has {} plugins and the other has {}; give both the same --plugin list",
                             options.plugins.size(), theirs));
  }
  if (listens) {
    options.plan = receive_plan(channel);
  } else {
    send_plan(channel, options.plan);
  }
  set_up(channel, Seconds(0));  // From here on children use it, under their own deadline.
  return channel;
}

}  // namespace braid::cli
