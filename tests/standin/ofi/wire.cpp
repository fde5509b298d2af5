// Packets between endpoints: their delay, their loss, and the errors that come of it.
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "standin/ofi/endpoint.h"

namespace braid::standin::ofi {
namespace {

using namespace std::chrono_literals;

/// For one run, so that a caller sees a transfer in progress.
constexpr size_t kMostPackets = 16;

sockaddr_un socket_name(const Address& address) {
  sockaddr_un name{AF_UNIX};
  std::snprintf(&name.sun_path[1], sizeof name.sun_path - 1, "braid-standin-ofi-%016llx",
                static_cast<unsigned long long>(address.endpoint));
  return name;
}

}  // namespace

void Endpoint::open_socket() {
  std::random_device random;
  address.endpoint = uint64_t{random()} << 32 | random();
  socket_ = Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un name = socket_name(address);
  if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) refuse(errno);
}

void Endpoint::later(Duration delay, std::function<void()> action) {
  timers_.emplace(read_clock() + delay, std::move(action));
}

Duration Endpoint::jitter() const { return 1us * dice().below(nic().delay_us + 1); }

void Endpoint::send(const Address& to, Header header, std::vector<std::byte> payload) {
  header.from = address;
  header.vni = domain->vni;
  Packet packet{header, std::move(payload)};
  if (to != address) return peers_[to].outbox.push_back(std::move(packet));
  if (load(packet)) later(jitter(), [this, packet] { on_packet(packet, false); });
}

void Endpoint::reply(const Header& to, Header::Type type, int error) {
  send(to.from, {.type = type, .error = error, .post = to.post});
}

bool Endpoint::transmit(const Address& to, Packet& packet) {
  if (nic().link == Link::no_pulls && packet.header.type == Header::piece) return false;
  if (!load(packet)) return true;
  Header& header = packet.header;
  header.doomed = nic().link == Link::down;
  sockaddr_un name = socket_name(to);
  std::array parts{iovec{&header, sizeof header}, iovec{packet.payload.data(), packet.payload.size()}};
  const msghdr message{&name, sizeof name, parts.data(), parts.size()};
  if (::sendmsg(socket_.get(), &message, MSG_NOSIGNAL) >= 0) return true;
  if (errno == EAGAIN) return false;
  if (header.type != Header::lost)
    mourn(to, header.type == Header::ping ? header.about : header.type, header.post, true);
  return true;
}

void Endpoint::take_in(const Packet& packet) {
  const Header& header = packet.header;
  if (header.type == Header::ping) return;
  if (header.type == Header::lost) return mourn(header.from, header.about, header.post, false);
  if (header.vni != domain->vni) {
    if (header.type < Header::parked) reply(header, Header::done, FI_ENOTCONN);
    if (header.type != Header::done) return;
  }
  if (!header.doomed && nic().link != Link::down) {
    peers_[header.from].answered = true;
    return later(jitter(), [this, packet] { on_packet(packet, false); });
  }
  send(header.from, {.type = Header::lost, .about = header.type, .post = header.post});
  // What has failed may yet land.
  if ((header.type == Header::write || header.type == Header::offer) && dice().chance(50))
    later(nic().late + nic().late * dice().below(100) / 50, [this, packet] { on_packet(packet, false); });
  // Here it is the other end's packet, so the roles are the other way round.
  Header::Type own = Header::lost;
  if (header.type == Header::piece) own = Header::pull;
  if (header.type == Header::pull) own = Header::piece;
  if (header.type == Header::parked || header.type == Header::done) own = Header::offer;
  mourn(header.from, own, header.post, false);
}

// `about` is this end's own packet. Only an initiator hears of a loss, and on cxi the receiver initiates a pull.
void Endpoint::mourn(const Address& other, Header::Type about, uint64_t post, bool gone) {
  const int silence = !nic().cxi && peers_[other].answered ? FI_ECONNABORTED : FI_EHOSTUNREACH;
  const int error = gone ? FI_ENOTCONN : silence;
  if (about == Header::pull && nic().cxi) {
    later(nic().late, [this, key = Key{other, post}, error] {
      if (auto found = arrivals_.extract(key)) deliver(found.mapped().header, *found.mapped().receive, error);
    });
  } else if (about < Header::parked && (about != Header::piece || !nic().cxi)) {
    later(nic().late, [this, post, error] { finish(post, error); });
  }
}

// A socket takes packets that its process never reads, so this finds those that were lost with it.
void Endpoint::ping_peers() {
  const auto ping = [&](const Address& to, Header::Type about, uint64_t post) {
    Packet packet{{.type = Header::ping, .about = about, .post = post}};
    transmit(to, packet);
  };
  for (const auto& [number, post] : posts_) {
    if (!post.held && (!post.parked || post.pulled))
      ping(post.to, post.pulled ? Header::piece : post.header.type, number);
  }
  for (const auto& [key, arrival] : arrivals_)
    if (arrival.receive) ping(key.first, Header::pull, key.second);
}

bool Endpoint::run(bool polled) {
  if (!enabled) return false;
  const Time now = read_clock();
  size_t moved = 0;
  if (nic().link != Link::silent) {
    static Packet& next = *new Packet{.payload = std::vector<std::byte>(kPacketBytes)};
    std::array parts{iovec{&next.header, sizeof next.header}, iovec{next.payload.data(), kPacketBytes}};
    msghdr message{nullptr, 0, parts.data(), parts.size()};
    for (ssize_t size = 0; moved < kMostPackets && (size = ::recvmsg(socket_.get(), &message, 0)) > 0; ++moved)
      take_in({next.header, {next.payload.begin(), next.payload.begin() + (size - ssize_t{sizeof next.header})}});
  }
  while (!timers_.empty() && timers_.begin()->first <= now) timers_.extract(timers_.begin()).mapped()();
  if (polled && polls_to_move_ > 0) --polls_to_move_;
  if (polled)
    for (const Receive& receive : std::exchange(unlinked_, {})) complete(**received, receive, {.error = FI_ECANCELED});
  for (size_t left = polled ? for_software_.size() : 0; left > 0; --left) {
    const Packet packet = std::move(for_software_.front());
    for_software_.pop_front();
    on_packet(packet, true);
  }
  if (nic().link == Link::silent) return true;
  for (auto& [to, peer] : peers_) {
    for (size_t left = kMostPackets; left > 0 && !peer.outbox.empty() && transmit(to, peer.outbox.front()); --left)
      peer.outbox.pop_front();
    moved += peer.outbox.size();
  }
  if (now - pinged_ > 100ms) {
    pinged_ = now;
    ping_peers();
  }
  return moved > 0 || !timers_.empty() || !posts_.empty() || !arrivals_.empty();
}

}  // namespace braid::standin::ofi
