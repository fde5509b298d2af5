#include "core/session/device_context.h"

#include <algorithm>

#include "base/log.h"

namespace braid {
namespace {

/// A longer gap between visits than this is time in which the process did not run.
constexpr Duration kLongestTick = std::chrono::milliseconds(100);
constexpr Duration kShortageCheckPeriod = std::chrono::seconds(3);
/// A poll posts for this many peers besides its own. The rest have polls of their own, or wait for the next.
constexpr size_t kPeersInPoll = 4;
/// A poll takes in only a batch of events, so only this many other connections do without their own.
constexpr size_t kSharesOfPoll = 7;

/// Fails the peer, and says so, if it speaks another wire version.
bool refuse_version(Peer& peer) {
  if (peer.version() == kWireVersion) return false;
  peer.fail(peer.error(Fault::usage, formatted("they speak wire versions {} and {}; install the same release of braid "
                                               "on every host",
                                               kWireVersion, peer.version())));
  return true;
}

}  // namespace

DeviceContext::DeviceContext(Identity identity, const Config& config, std::unique_ptr<Transport> transport,
                             std::unique_ptr<Control> control)
    : Local(std::move(identity), config, std::move(transport)), links_{std::move(control)} {}

// Connections refer to their peers.
DeviceContext::~DeviceContext() {
  for (size_t place = 0; place < connections.places(); ++place)
    if (Connection* connection = connections.at(place)) connections.destroy(*connection);
}

Listener& DeviceContext::listen(Handle& handle, const void* owner) {
  raise_failure();
  std::vector<SocketAddress> addresses = control().addresses();
  handle = {.address_count = static_cast<uint16_t>(std::min(addresses.size(), handle.addresses.size())),
            .context = identity().id,
            .token = random_name(),
            .host = ShortName::of(identity().host)};
  // A handle has room for few, so those that are least likely to lead here come last.
  const std::vector<Nic>& nics = identity().control_nics();
  std::ranges::stable_sort(addresses, {}, [&](const SocketAddress& address) {
    const Nic& nic = *std::ranges::find(nics, address.ip, &Nic::ip);
    return std::pair(nic.unplugged, nic.kind == Nic::Kind::overlay);
  });
  std::copy_n(addresses.begin(), handle.address_count, handle.addresses.begin());
  return listeners_[handle.token] = {this, handle.token, owner};
}

Sender* DeviceContext::connect(const Handle& handle, const void* owner) {
  raise_failure();
  auto attempt = connecting_.find(handle.token);
  if (attempt == connecting_.end()) {
    Peer* known = handle.version == kWireVersion ? live_peer(handle.context) : nullptr;
    Peer& peer = known != nullptr
                     ? *known
                     : add_peer({.version = handle.version, .from_context = handle.context, .host = handle.host});
    if (known == nullptr) peer.channel().call(handle);
    attempt = connecting_.emplace(handle.token, &peer.add_sender()).first;
    attempt->second->owner = owner;
    peer.channel().send(message::Connect{handle.token, attempt->second->id()});
  }
  Sender& sender = *attempt->second;
  if (sender.accepted() && peer_of(sender).ready()) {
    connecting_.erase(attempt);
    return &sender;
  }
  try {
    sender.raise_failure();
  } catch (const Error&) {
    connecting_.erase(attempt);
    close(sender);
    throw;
  }
  return nullptr;
}

Receiver* DeviceContext::accept(Listener& listener) {
  raise_failure();
  if (listener.arrived.empty()) {
    if (listener.failure) throw Error(*listener.failure);
    // No deadline: the rank that will connect may only be late.
    if (!listener.warn_at) {
      listener.warn_at = now_ + config().peer_timeout;
      listener.check_at = now_ + kShortageCheckPeriod;
    }
    // A process that is out of descriptors cannot accept that rank's connection, so that is checked.
    if (now_ >= listener.check_at) {
      listener.check_at = now_ + kShortageCheckPeriod;
      raise_shortage();
    }
    if (now_ >= *listener.warn_at) {
      log::warn("{} has waited {:.0f} s for a rank to connect, and goes on waiting; see the other ranks' logs",
                identity().name(), seconds(config().peer_timeout));
      listener.warn_at = Time::max();
    }
    return nullptr;
  }
  Receiver* receiver = listener.arrived.front();
  if (!peer_of(*receiver).ready()) {
    receiver->raise_failure();
    return nullptr;
  }
  listener.arrived.pop_front();
  return receiver;
}

Receiver& DeviceContext::admit(Peer& peer, const message::Connect& connect) {
  const auto listener = listeners_.find(connect.token);
  if (listener == listeners_.end())
    throw Error(Fault::remote, "the handle is stale, as its listener has been closed; see the log on {}",
                identity().host);
  auto& receiver = peer.add_receiver(connect.sender);
  receiver.owner = listener->second.owner;
  listener->second.arrived.push_back(&receiver);
  return receiver;
}

void DeviceContext::close(Listener& listener) {
  for (Receiver* receiver : listener.arrived) close(*receiver);
  listeners_.erase(listener.token);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): its caller must hold this context, as for the rest.
void DeviceContext::close(Connection& connection) { peer_of(connection).close(connection); }

void DeviceContext::close_all(const void* owner) {
  const auto meant = [&](const auto& thing) { return owner == nullptr || thing.owner == owner; };
  std::erase_if(listeners_, [&](const auto& entry) { return meant(entry.second); });
  std::erase_if(connecting_, [&](const auto& entry) { return meant(*entry.second); });
  for (size_t place = 0; place < connections.places(); ++place) {
    if (Connection* connection = connections.at(place); connection != nullptr && meant(*connection)) close(*connection);
    pause();
  }
}

void DeviceContext::leave() {
  leaving_ = true;
  for (Peer& peer : peers_) peer.leave();
}

void DeviceContext::shut_down(const Error& error) noexcept {
  if (!failure_) failure_ = error;
  for (Peer& peer : peers_) {
    despite_no_memory([&] { peer.fail(error); });
    peer.connections().for_each<Connection>([&](Connection& connection) { connection.fail(error); });
  }
}

void DeviceContext::raise_failure() const {
  if (failure_) throw Error(*failure_);
}

void DeviceContext::pump_others() {
  const Remote* blocked = nullptr;
  for (size_t left = kPeersInPoll; left > 0 && !posting.empty() && &posting.front() != blocked; --left) {
    auto& peer = static_cast<Peer&>(posting.front());
    pump(peer, true);
    if (blocked == nullptr && decltype(posting)::listed(peer)) blocked = &peer;
  }
}

void DeviceContext::poll() {
  pump_others();
  transport().progress(*this);
  pump_others();
}

void DeviceContext::poll(Connection& connection) {
  connection.polls_seen = ++polls_;
  shares_left_ = kSharesOfPoll;
  Peer& peer = peer_of(connection);
  pump(peer, true);
  peer.expect();
  transport().progress(*this);
  if (posting.empty()) return;
  // The peer that was just served goes to the back if it is blocked.
  if (&posting.front() != &peer) pump(peer, true);
  pump_others();
}

bool DeviceContext::tick_one() {
  Timer* due = timers.take_due(awake_);
  if (due == nullptr) return false;
  auto& peer = static_cast<Peer&>(*due);
  const Timers::Pace pace = peer.tick();
  pump(peer, true);
  timers.schedule(peer, pace, awake_);
  if (peer.finished()) {
    peers_.erase(peer.place);
    ++peer_changes_;
  }
  return true;
}

Duration DeviceContext::serve() {
  // What shut it down may have left its records half changed.
  if (failure_) return Timers::kSteadyPeriod;
  awake_ += std::min(now_ - std::exchange(served_, now_), kLongestTick);
  // An error that the first poll finds is reported by the maintenance, whose own results the second takes in.
  collect();
  const bool transport_is_busy = transport().maintain();
  collect();
  posting.visit([&](Remote& peer) {
    pause();
    return static_cast<Peer&>(peer).pump(true);
  });
  report_flush_troubles();
  // Messages come first, so that a tick does not take an answer that waits for silence. But they must not starve it.
  constexpr int kBatch = 32;
  begin_steps();
  for (bool more = true; std::exchange(more, false);) {
    for (int left = kBatch; left > 0 && (more = control().poll(*this, now_)); --left)
      if (!pause()) break;
    for (int left = kBatch; left > 0 && tick_one(); --left) {
      if (!pause()) return {};
      more = true;
    }
    if (more && !pause()) return {};
  }
  return timers.hurried() || transport_is_busy ? Timers::kShortPeriod : Timers::kSteadyPeriod;
}

bool DeviceContext::has_undelivered() const { return std::ranges::any_of(peers_, &Peer::has_undelivered); }

bool DeviceContext::awaits_receipt() const { return std::ranges::any_of(peers_, &Peer::awaits_receipt); }

bool DeviceContext::aborted() const {
  const auto waits = [](const Peer& peer) { return peer.connections().oldest_request().has_value(); };
  const auto is_owed = [](const Peer& peer) { return peer.has_undelivered() && !peer.aborted_since_promise(); };
  return aborts != aborts_at_promise || std::ranges::any_of(peers_, waits) ||
         (has_undelivered() && std::ranges::none_of(peers_, is_owed));
}

Peer* DeviceContext::owner_of(LinkId link) const {
  const auto found = links_.owners.find(link);
  return found != links_.owners.end() ? static_cast<Peer*>(found->second) : nullptr;
}

Peer* DeviceContext::live_peer(uint64_t id) {
  const auto found = peers_by_id_.find(id);
  return found == peers_by_id_.end() || found->second->failure() ? nullptr : found->second;
}

Peer& DeviceContext::add_peer(const Handshake& from) {
  Peer& peer = peers_.emplace_back(*this, links_, static_cast<PeerEvents&>(*this), from, peers_made_++);
  peer.place = std::prev(peers_.end());
  ++peer_changes_;
  if (from.version == kWireVersion) peers_by_id_[from.from_context] = &peer;
  return peer;
}

void DeviceContext::on_handshake(LinkId link, const Handshake& handshake) {
  const auto is_callers = [&](uint64_t session) { return session == handshake.from_session; };
  if (failure_ || given_up_.find(is_callers) < given_up_.size()) return control().close(link);
  Peer* peer = handshake.version == kWireVersion ? live_peer(handshake.from_context) : nullptr;
  // The caller wants to go on with a peer that has been given up here.
  if (handshake.to_session != 0 && (peer == nullptr || handshake.to_session != peer->channel().session()))
    return control().close(link);
  if (const uint64_t known = peer != nullptr ? peer->channel().their_session() : 0;
      known != 0 && known != handshake.from_session) {
    peer->fail(peer->error(Fault::remote, formatted("{} has given this end up; see its log", peer->identity().host)));
    peer = nullptr;
  }
  if (peer == nullptr && leaving_) return control().close(link);
  if (peer == nullptr) peer = &add_peer(handshake);
  if (handshake.token != 0) peer->listener_token = handshake.token;
  peer->channel().on_handshake(link, handshake);
  peer->alert();
  refuse_version(*peer);
}

// An event may have been on its way when its link was closed here.
void DeviceContext::on_connected(LinkId link) {
  if (Peer* peer = owner_of(link)) peer->channel().on_connected(link);
}

void DeviceContext::on_packet(LinkId link, const ControlPacket& packet) {
  if (Peer* peer = owner_of(link); peer != nullptr && !refuse_version(*peer)) peer->on_packet(link, packet);
}

void DeviceContext::on_checked(LinkId link, bool delivered) {
  Peer* peer = owner_of(link);
  if (peer == nullptr) return;
  peer->channel().on_checked(link, delivered);
  peer->alert();
}

void DeviceContext::on_closed(LinkId link, const std::string& cause, LinkEnd how) {
  Peer* peer = owner_of(link);
  if (peer == nullptr || refuse_version(*peer)) return;
  links_.owners.erase(link);
  peer->on_link_closed(link, cause, how);
}

void DeviceContext::on_peer_closed(Peer& peer) {
  // One that was refused at its Hello may call again, to hear why.
  if (peer.rails().size() > 0) {
    if (given_up_.full()) given_up_.pop();
    given_up_.push(peer.channel().their_session());
  }
  if (const auto listener = listeners_.find(peer.listener_token); listener != listeners_.end() && !peer.ready())
    listener->second.failure = peer.failure();
  if (const auto named = peers_by_id_.find(peer.identity().id); named != peers_by_id_.end() && named->second == &peer)
    peers_by_id_.erase(named);
}

}  // namespace braid
