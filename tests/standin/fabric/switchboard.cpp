#include "standin/fabric/switchboard.h"

#include <algorithm>

namespace braid::sim {

class Switchboard::SimControl final : public Control {
 public:
  SimControl(Switchboard& board, uint64_t station, const std::vector<Nic>& nics)
      : board_(board), station_(station), port_(++board.last_port_) {
    board.stations_[port_] = station;
    for (const Nic& nic : nics) addresses_.push_back({nic.ip, port_});
  }
  ~SimControl() override {
    board_.stations_.erase(port_);
    for (LinkId link = 0; link < board_.next_link_; ++link)
      if (mine(link) != nullptr) close(link);
  }

  std::vector<SocketAddress> addresses() const override { return addresses_; }

  LinkId dial(std::span<const SocketAddress> addresses, const Greeting& greeting) override {
    const LinkId link = std::exchange(board_.next_link_, board_.next_link_ + 2);
    board_.ends_[link] = {station_};
    const auto callee = board_.stations_.find(addresses.front().port);
    if (callee == board_.stations_.end() || callee->second != greeting.to_station) {
      board_.post(link, Closed{});
      return link;
    }
    Greeting sent = greeting;
    sent.version = board_.greeting_version;
    board_.ends_[link ^ 1] = {callee->second};
    board_.post(link ^ 1, sent);
    return link;
  }

  void send(LinkId link, const Message& message) override {
    if (mine(link) != nullptr) board_.post(link ^ 1, message);
  }

  void close(LinkId link) override {
    if (board_.ends_.erase(link) > 0) board_.post(link ^ 1, Closed{});
  }

  // Any event may close the link, so it is looked up again after each.
  void poll(ControlEvents& events, Time now) override {
    for (LinkId link = 0; link < board_.next_link_; ++link) {
      for (LinkEnd* end = mine(link); end != nullptr && !end->inbox.empty() && end->inbox.front().due <= now;
           end = mine(link)) {
        const Letter letter = std::move(end->inbox.front());
        end->inbox.pop_front();
        if (const auto* greeting = std::get_if<Greeting>(&letter.body)) {
          events.on_greeting(link, *greeting);
        } else if (const auto* message = std::get_if<Message>(&letter.body)) {
          events.on_message(link, *message);
        } else {
          close(link);
          events.on_closed(link, "control link: closed");
        }
      }
    }
  }

 private:
  LinkEnd* mine(LinkId link) {
    const auto found = board_.ends_.find(link);
    return found != board_.ends_.end() && found->second.station == station_ ? &found->second : nullptr;
  }

  Switchboard& board_;
  uint64_t station_;
  uint16_t port_;
  std::vector<SocketAddress> addresses_;
};

std::unique_ptr<Control> Switchboard::open(uint64_t station, const std::vector<Nic>& nics) {
  return std::make_unique<SimControl>(*this, station, nics);
}

void Switchboard::post(LinkId to, std::variant<Greeting, Message, Closed> body) {
  const Duration delay(dice_.between(0, longest_delay.count()));
  if (const auto end = ends_.find(to); end != ends_.end()) end->second.inbox.push_back({now_ + delay, std::move(body)});
}

bool Switchboard::has_mail(uint64_t station) const {
  return std::ranges::any_of(ends_, [&](const auto& entry) {
    const LinkEnd& end = entry.second;
    return end.station == station && !end.inbox.empty() && end.inbox.front().due <= now_;
  });
}

bool Switchboard::idle() const {
  return std::ranges::all_of(ends_, [](const auto& entry) { return entry.second.inbox.empty(); });
}

}  // namespace braid::sim
