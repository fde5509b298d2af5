#include "standin/fabric/switchboard.h"

#include <algorithm>

namespace braid::sim {

class Switchboard::SimControl final : public Control {
 public:
  SimControl(Switchboard& board, uint64_t context, std::vector<Nic> nics)
      : board_(board), context_(context), port_(++board.last_port_), nics_(std::move(nics)) {
    board.contexts_[port_] = context;
    board.links_of_[context];
  }
  ~SimControl() override {
    board_.contexts_.erase(port_);
    while (!links().empty()) SimControl::close(*links().begin());
  }

  std::vector<SocketAddress> addresses() const override {
    std::vector<SocketAddress> addresses;
    addresses.reserve(nics_.size());
    for (const Nic& nic : nics_) addresses.push_back({nic.ip, port_});
    return addresses;
  }

  LinkId dial(const std::optional<OwnAddress>& source, const SocketAddress& address,
              const Handshake& handshake) override {
    const LinkId link = std::exchange(board_.next_link_, board_.next_link_ + 2);
    const Nic* from = nullptr;
    for (const Nic& nic : nics_)
      if (from == nullptr && board_.cuts_.leads(nic, address.ip) && (!source || source->ip == nic.ip)) from = &nic;
    board_.add(link, {context_, (from != nullptr ? *from : nics_[0]).ip, address.ip});
    if (from == nullptr) return link;

    const auto callee = board_.contexts_.find(address.port);
    const bool stays_here = std::ranges::count(nics_, address.ip, &Nic::ip) > 0 && handshake.to_context != context_;
    if (stays_here || callee == board_.contexts_.end() || callee->second != handshake.to_context ||
        board_.rejecting.contains(address.ip)) {
      board_.post(link, Closed{});
      return link;
    }
    Handshake sent = handshake;
    sent.version = board_.handshake_version;
    board_.add(link ^ 1, {callee->second, address.ip, from->ip});
    board_.post(link, Connected{});
    board_.post(link ^ 1, sent);
    return link;
  }

  void send(LinkId link, const ControlPacket& packet) override {
    ++board_.packets;
    if (!links().contains(link)) return;
    const auto other = board_.ends_.find(link ^ 1);
    if (board_.chokes_on_fences && packet.message && std::holds_alternative<message::Fence>(*packet.message) &&
        other != board_.ends_.end())
      other->second.forgotten = true;
    board_.post(link ^ 1, packet);
  }

  // A delay is the other process's, and not the network's.
  void check(LinkId link) override {
    const auto other = board_.ends_.find(link ^ 1);
    const auto passes = [&](const Socket& end) {
      return !end.forgotten && board_.cuts_.passes(end.there, end.here) && board_.cuts_.passes(end.here, end.there);
    };
    checks_.emplace_back(link, other != board_.ends_.end() && passes(other->second));
  }

  void close(LinkId link) override {
    if (links().erase(link) == 0) return;
    const bool established = board_.ends_.extract(link).mapped().established;
    const auto other = board_.ends_.find(link ^ 1);
    if (other == board_.ends_.end()) return;
    // A call that is given up before its handshake never reaches the other process.
    if (link % 2 == 0 && !established && !other->second.established) {
      board_.links_of_[other->second.context].erase(link ^ 1);
      board_.ends_.erase(other);
      return;
    }
    board_.post(link ^ 1, Closed{});
  }

  // Any event may close any link, so each is looked up again.
  bool poll(ControlEvents& events, Time now) override {
    for (auto next = links().begin(); next != links().end();) {
      const LinkId link = *next;
      while (links().contains(link) && deliver(link, events, now)) continue;
      next = links().upper_bound(link);
    }
    for (const auto& [link, delivered] : std::exchange(checks_, {})) events.on_checked(link, delivered);
    return false;
  }

 private:
  std::set<LinkId>& links() { return board_.links_of_[context_]; }

  bool deliver(LinkId link, ControlEvents& events, Time now) {
    Socket& end = board_.ends_.at(link);
    if (!board_.can_deliver(end) || end.inbox.front().due > now) return false;
    end.established = true;
    const Body body = std::move(end.inbox.front().body);
    end.inbox.pop_front();
    if (const auto* handshake = std::get_if<Handshake>(&body)) {
      events.on_handshake(link, *handshake);
    } else if (const auto* packet = std::get_if<ControlPacket>(&body)) {
      events.on_packet(link, *packet);
    } else if (std::holds_alternative<Connected>(body)) {
      events.on_connected(link);
    } else {
      close(link);
      events.on_closed(link, "control link: closed", LinkEnd::refused);
    }
    return true;
  }

  Switchboard& board_;
  uint64_t context_;
  uint16_t port_;
  std::vector<Nic> nics_;
  std::vector<std::pair<LinkId, bool>> checks_;
};

std::unique_ptr<Control> Switchboard::open(uint64_t context, const std::vector<Nic>& nics) {
  return std::make_unique<SimControl>(*this, context, nics);
}

void Switchboard::add(LinkId link, Socket end) {
  links_of_[end.context].insert(link);
  ends_.emplace(link, std::move(end));
}

void Switchboard::post(LinkId to, Body body) {
  const Duration delay(dice_.between(0, longest_delay.count()));
  if (const auto end = ends_.find(to); end != ends_.end() && !end->second.forgotten)
    end->second.inbox.push_back({now_ + delay, std::move(body)});
}

bool Switchboard::can_deliver(const Socket& end) const {
  return !end.inbox.empty() && cuts_.passes(end.there, end.here) &&
         (end.established || cuts_.passes(end.here, end.there));
}

bool Switchboard::has_mail(uint64_t context) const {
  return std::ranges::any_of(links_of_.at(context), [&](LinkId link) {
    const Socket& end = ends_.at(link);
    return can_deliver(end) && end.inbox.front().due <= now_;
  });
}

bool Switchboard::idle() const {
  return std::ranges::none_of(
      ends_, [&](const auto& entry) { return can_deliver(entry.second) && entry.second.inbox.back().due >= now_; });
}

// Only links that have carried an answer: a reset before that is how a host refuses one.
void Switchboard::forget_links(bool reset) {
  for (auto& [link, end] : ends_) {
    const auto other = ends_.find(link ^ 1);
    if (other == ends_.end() || !end.established || !other->second.established) continue;
    if (!end.inbox.empty() || !other->second.inbox.empty() || end.forgotten) continue;
    for (const LinkId each : {link, link ^ 1}) {
      if (reset) post(each, Closed{});
      ends_.at(each).forgotten = true;
    }
  }
}

}  // namespace braid::sim
