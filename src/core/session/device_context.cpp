#include "core/session/device_context.h"

#include <algorithm>

#include "base/log.h"

namespace braid {
namespace {

/// A longer gap between visits than this is time in which the process did not run.
constexpr Duration kLongestTick = std::chrono::milliseconds(100);
constexpr Duration kShortageCheckPeriod = std::chrono::seconds(3);

}  // namespace

DeviceContext::DeviceContext(Identity identity, const Config& config, std::unique_ptr<Transport> transport,
                             std::unique_ptr<Control> control)
    : identity_(std::move(identity)),
      config_(config),
      transport_(std::move(transport)),
      control_(std::move(control)),
      random_(identity_.id) {}

DeviceContext::~DeviceContext() = default;

Listener& DeviceContext::listen(Handle& handle) {
  raise_failure();
  const std::vector<SocketAddress> addresses = control_->addresses();
  handle = {.address_count = static_cast<uint16_t>(std::min(addresses.size(), handle.addresses.size())),
            .context = identity_.id,
            .token = random_(),
            .host = ShortName::of(identity_.host)};
  std::copy_n(addresses.begin(), handle.address_count, handle.addresses.begin());
  return listeners_[handle.token] = {this, handle.token};
}

Sender* DeviceContext::connect(const Handle& handle) {
  raise_failure();
  auto attempt = connecting_.find(handle.token);
  if (attempt == connecting_.end()) {
    Peer* known = handle.version == kWireVersion ? live_peer(handle.context) : nullptr;
    Peer& peer = known != nullptr ? *known : add_peer(handle.context, handle.host, handle.version);
    if (known == nullptr) peer.channel().call(handle);
    attempt = connecting_.emplace(handle.token, &add_connection<Sender>(peer)).first;
    peer.send(message::Connect{handle.token, attempt->second->id()});
  }
  Sender& sender = *attempt->second;
  if (sender.accepted() && sender.peer().ready()) {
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
      listener.warn_at = now_ + config_.peer_timeout;
      listener.check_at = now_ + kShortageCheckPeriod;
    }
    // But with no descriptor, its call cannot even be taken.
    if (now_ >= listener.check_at) {
      listener.check_at = now_ + kShortageCheckPeriod;
      raise_shortage();
    }
    if (now_ >= *listener.warn_at) {
      log::warn("{} has waited {:.0f} s for a rank to connect, and goes on waiting; see the other ranks' logs",
                identity_.name(), seconds(config_.peer_timeout));
      listener.warn_at = Time::max();
    }
    return nullptr;
  }
  Receiver* receiver = listener.arrived.front();
  if (!receiver->peer().ready()) {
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
                identity_.host);
  auto& receiver = add_connection<Receiver>(peer, connect.sender);
  listener->second.arrived.push_back(&receiver);
  return receiver;
}

template <class End, class... Args>
End& DeviceContext::add_connection(Peer& peer, Args... args) {
  if (free_places_.empty()) {
    if (table_.size() == kMaxConnections)
      throw Error(Fault::system, "{} has {} connections open, which is the limit; use fewer channels", identity_.name(),
                  kMaxConnections);
    free_places_.push_back(table_.size());
    table_.push_back({nullptr, config_.first_sequence / kMaxConnections * kMaxConnections + table_.size()});
  }
  Place& place = table_[free_places_.front()];
  auto connection = std::make_unique<End>(peer, place.next_id, args...);
  End& result = *connection;
  peer.attach(result);
  place = {std::move(connection), place.next_id + kMaxConnections};
  free_places_.pop_front();
  return result;
}

void DeviceContext::close(Listener& listener) {
  for (Receiver* receiver : listener.arrived) close(*receiver);
  listeners_.erase(listener.token);
}

void DeviceContext::close(Connection& connection) {
  connection.close();
  connection.peer().detach(connection);
  const size_t place = connection.id() % kMaxConnections;
  if (connection.expects_late_writes() || !despite_no_memory([&] { free_places_.push_back(place); })) ++barred_places_;
  table_[place].connection.reset();
}

void DeviceContext::close_all() {
  listeners_.clear();
  connecting_.clear();
  for (const Place& place : table_)
    if (place.connection) close(*place.connection);
}

void DeviceContext::shut_down(const Error& error) noexcept {
  if (!failure_) failure_ = error;
  for (Peer& peer : peers_) {
    despite_no_memory([&] { peer.fail(error); });
    peer.for_each<Connection>([&](Connection& connection) { connection.fail(error); });
  }
}

void DeviceContext::raise_failure() const {
  if (failure_) throw Error(*failure_);
}

void DeviceContext::pump(bool flush) {
  working_.visit([&](Peer& peer) { return peer.pump(flush); });
}

void DeviceContext::poll() {
  pump(true);
  transport_->progress(*this);
  pump(true);
}

Receiver* DeviceContext::receiver_of(Immediate immediate) const {
  Connection* connection = connection_at(immediate.connection);
  return connection != nullptr && !connection->sends() ? static_cast<Receiver*>(connection) : nullptr;
}

void DeviceContext::on_written(uint32_t immediate, size_t nic, size_t length) {
  const auto chunk = std::bit_cast<Immediate>(immediate);
  if (Receiver* receiver = receiver_of(chunk)) receiver->on_written(chunk, nic, length);
}

void DeviceContext::on_received(uint32_t immediate, size_t length) {
  const auto chunk = std::bit_cast<Immediate>(immediate);
  if (Receiver* receiver = receiver_of(chunk)) receiver->on_received(chunk, length);
}

void DeviceContext::serve() {
  // What shut it down may have left its records half changed.
  if (failure_) return;
  awake_ += std::min(now_ - std::exchange(served_, now_), kLongestTick);
  control_->poll(*this, now_);
  collect();
  for (Peer& peer : peers_) peer.tick();
  pump(true);
  flush_troubles_.report(identity_);
  peers_.remove_if([&](Peer& peer) {
    if (peer.finished()) working_.remove(peer);
    return peer.finished();
  });
}

bool DeviceContext::unsettled() const { return std::ranges::any_of(peers_, &Peer::unsettled); }

bool DeviceContext::has_undelivered() const { return std::ranges::any_of(peers_, &Peer::has_undelivered); }

bool DeviceContext::awaits_receipt() const { return std::ranges::any_of(peers_, &Peer::awaits_receipt); }

bool DeviceContext::aborted() const {
  const auto waits = [](const Peer& peer) { return peer.oldest_request().has_value(); };
  const auto is_owed = [](const Peer& peer) { return peer.has_undelivered() && !peer.forsaken(); };
  return aborted_ || std::ranges::any_of(peers_, waits) || (has_undelivered() && std::ranges::none_of(peers_, is_owed));
}

Peer* DeviceContext::live_peer(uint64_t id) {
  const auto found = peers_by_id_.find(id);
  return found == peers_by_id_.end() || found->second->failure() ? nullptr : found->second;
}

Peer& DeviceContext::add_peer(uint64_t id, const ShortName& host, uint32_t version) {
  Peer& peer = peers_.emplace_back(*this, id, host.text());
  contacts_[&peer] = {version};
  if (version == kWireVersion) peers_by_id_[id] = &peer;
  return peer;
}

bool DeviceContext::refuse_version(Peer& peer) {
  const uint32_t version = contacts_.at(&peer).version;
  if (version == kWireVersion) return false;
  peer.fail(peer.error(Fault::usage, formatted("they speak wire versions {} and {}; install the same release of braid "
                                               "on every host",
                                               kWireVersion, version)));
  return true;
}

LinkId DeviceContext::dial(Peer& peer, const std::optional<IpAddress>& source, const SocketAddress& address,
                           const Handshake& handshake) {
  const LinkId link = control_->dial(source, address, handshake);
  links_[link] = &peer;
  return link;
}

void DeviceContext::hang_up(LinkId link) {
  links_.erase(link);
  control_->close(link);
}

void DeviceContext::on_handshake(LinkId link, const Handshake& handshake) {
  if (failure_) return control_->close(link);
  Peer* peer = handshake.version == kWireVersion ? live_peer(handshake.from_context) : nullptr;
  // The caller wants to go on with a peer that has been given up here.
  if (handshake.to_session != 0 && (peer == nullptr || handshake.to_session != peer->channel().session()))
    return control_->close(link);
  if (const uint64_t known = peer != nullptr ? peer->channel().their_session() : 0;
      known != 0 && known != handshake.from_session) {
    peer->fail(peer->error(Fault::remote, formatted("{} has given this end up; see its log", peer->identity().host)));
    peer = nullptr;
  }
  if (peer == nullptr) peer = &add_peer(handshake.from_context, handshake.host, handshake.version);
  if (handshake.token != 0) contacts_.at(peer).token = handshake.token;
  links_[link] = peer;
  peer->channel().on_handshake(link, handshake);
  refuse_version(*peer);
}

void DeviceContext::on_packet(LinkId link, const ControlPacket& packet) {
  if (Peer& peer = *links_.at(link); !refuse_version(peer)) peer.on_packet(link, packet);
}

void DeviceContext::on_closed(LinkId link, const std::string& cause, bool refused) {
  if (Peer& peer = *links_.extract(link).mapped(); !refuse_version(peer)) peer.on_link_closed(link, cause, refused);
}

void DeviceContext::on_peer_closed(Peer& peer) {
  const auto contact = contacts_.extract(&peer);
  const uint64_t token = contact ? contact.mapped().token : 0;
  if (const auto listener = listeners_.find(token); listener != listeners_.end() && !peer.ready())
    listener->second.failure = peer.failure();
  if (const auto named = peers_by_id_.find(peer.identity().id); named != peers_by_id_.end() && named->second == &peer)
    peers_by_id_.erase(named);
}

}  // namespace braid
