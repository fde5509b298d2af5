#include "core/session/courier.h"

#include <algorithm>

#include "core/session/peer.h"
#include "core/session/station.h"

namespace braid {
namespace {

/// The longest pause between calls to a host that does not answer.
constexpr Duration kLongestRedial = std::chrono::seconds(1);
/// The longest pause between questions while a rail is in doubt. A verdict waits for a fresh answer.
constexpr Duration kLongestAsk = std::chrono::milliseconds(80);

}  // namespace

Courier::Courier(Peer& peer)
    : peer_(peer),
      session_(peer.station().random_name()),
      first_(peer.station().tuning().first_sequence),
      received_(first_),
      patience_(peer.station().tuning().ask_after()) {}

void Courier::call(const Handle& handle) {
  token_ = handle.token;
  learn({handle.control_addresses().begin(), handle.control_addresses().end()}, 1);
  const Identity& here = peer_.station().identity();
  const std::span<const Nic> nics = std::span(here.doors()).first(here.own_doors());
  std::stable_partition(addresses_.begin(), addresses_.end(), [&](const SocketAddress& address) {
    return std::ranges::any_of(nics, [&](const Nic& nic) { return same_subnet(nic.ip, address.ip, nic.prefix); });
  });
  dial(1);
}

void Courier::learn(std::vector<SocketAddress> addresses, size_t own) {
  addresses_ = std::move(addresses);
  own_addresses_ = own;
}

void Courier::dial(size_t count) {
  Station& station = peer_.station();
  const Greeting greeting{.to_station = peer_.identity().id,
                          .from_station = station.identity().id,
                          .token = token_,
                          .to_session = their_session_,
                          .from_session = session_,
                          .host = ShortName::of(station.identity().host),
                          .round = ++round_};
  waiting_since_ = station.awake();
  dial_due_ = reached_host_ = false;
  const std::vector<Nic>& nics = station.identity().doors();
  const auto ring = [&](const std::optional<IpAddress>& source, size_t to) {
    const LinkId link = station.dial(peer_, source, addresses_[to], greeting);
    const bool ours_too = to > 0 && std::ranges::count(nics, addresses_[to].ip, &Nic::ip) > 0;
    links_[link] = {.round = round_, .dialled = true, .own_address = to < own_addresses_ && !ours_too};
    catch_up(link);
  };
  for (size_t to = 0; to < count; ++to) ring({}, to);
  if (round_ == 1 && !peer_.greeted()) return;
  // Where one route leads to all those addresses, only a source address makes a call leave by another NIC.
  const size_t sources = nics.size() > 1 ? std::min(station.identity().own_doors() + 1, nics.size()) : 0;
  for (size_t from = 0; from < sources && count > 0; ++from)
    if (const size_t to = std::min(from, count - 1); is_ipv4(nics[from].ip) == is_ipv4(addresses_[to].ip))
      ring(nics[from].ip, to);
}

// Each call to a stopped process takes a place in its listener's queue, so those get rare.
void Courier::redial() {
  const Duration longest = reached_host_ ? peer_.station().tuning().peer_timeout / 4 : kLongestRedial;
  patience_ = std::min(2 * patience_, longest);
  // The first call of all is left ringing: at the start of a large job it may only be slow.
  close_links([](const Link& link) { return link.dialled && !link.answered && link.round > 1; });
  dial(addresses_.size());
}

void Courier::catch_up(LinkId link) {
  Control& control = peer_.station().control();
  Sequence number = first_;
  for (const Message& message : unacknowledged_) control.send(link, {session_, number++, received_, message});
  if (!waiting()) control.send(link, {session_, 0, received_});
}

template <class Predicate>
void Courier::close_links(Predicate matches) {
  std::erase_if(links_, [&](const auto& entry) {
    const bool closing = matches(entry.second);
    if (closing) peer_.station().hang_up(entry.first);
    return closing;
  });
}

void Courier::close() {
  close_links([](const Link&) { return true; });
}

void Courier::send(Message message) {
  if (!waiting()) waiting_since_ = peer_.station().awake();
  const Letter letter{session_, first_ + unacknowledged_.size(), received_, message};
  for (const auto& [link, state] : links_) peer_.station().control().send(link, letter);
  unacknowledged_.push_back(std::move(message));
  receipt_due_ = false;
}

void Courier::ask() {
  const Station& station = peer_.station();
  if (waiting() || station.awake() - asked_ < std::min(station.tuning().ask_after() / 2, kLongestAsk)) return;
  asked_ = station.awake();
  send(message::Ping{});
}

void Courier::tick() {
  if (std::exchange(receipt_due_, false))
    for (const auto& [link, state] : links_) peer_.station().control().send(link, {session_, 0, received_});
  if (dial_due_ || (waiting() && peer_.station().awake() - waiting_since_ >= patience_)) redial();
}

void Courier::on_greeting(LinkId link, const Greeting& greeting) {
  their_session_ = greeting.from_session;
  their_round_ = std::max(their_round_, greeting.round);
  links_[link] = {.round = greeting.round, .answered = true};
  catch_up(link);
  close_links([&](const Link& other) { return !other.dialled && other.round < their_round_; });
}

void Courier::on_connected(LinkId link) {
  Link& state = links_.at(link);
  state.connected = true;
  reached_host_ |= state.own_address;
}

bool Courier::on_letter(LinkId link, const Letter& letter) {
  if (their_session_ == 0) their_session_ = letter.session;
  if (letter.session != their_session_) return false;
  refused_at_.reset();
  if (letter.received > first_ + unacknowledged_.size() || (letter.message && letter.number > received_))
    throw Error(Fault::remote, "control messages were lost; report this as a bug");

  if (Link& state = links_.at(link); !std::exchange(state.answered, true) && state.round == round_)
    close_links([&](const Link& other) { return other.dialled && &other != &state; });
  if (first_ < letter.received) {
    for (; first_ < letter.received; ++first_) unacknowledged_.pop_front();
    round_trip_ = peer_.station().awake() - std::exchange(waiting_since_, peer_.station().awake());
    patience_ = peer_.station().tuning().ask_after();
    reached_host_ = false;
    trouble_.clear();
  }
  if (!letter.message || letter.number < received_) return false;
  ++received_;
  return receipt_due_ = true;
}

void Courier::on_closed(LinkId link, const std::string& cause, bool refused) {
  const Link state = links_.extract(link).mapped();
  trouble_ = cause;
  if (links_.empty() && addresses_.empty())
    throw Error(Fault::remote, "it hung up before describing itself ({})", cause);
  if (!state.answered && state.round == round_ && state.own_address && refused && !refused_at_) {
    refused_at_ = peer_.station().awake();
    refusal_ = cause;
  }
  // Whether the peer died or only the link did, a new call will tell.
  const bool first_call = state.dialled && round_ == 1;
  dial_due_ |= (state.answered || first_call) &&
               std::ranges::none_of(links_, [](const auto& entry) { return entry.second.answered; });
}

// A firewall may refuse one address while another works, so a refusal counts only if nothing else is heard for a while.
// That is also the time in which what a dead peer sent last can land.
std::optional<std::string> Courier::proof_of_death(std::optional<Time> last_answer) {
  const Station& station = peer_.station();
  const Duration wait = station.tuning().drain_time;
  if (!refused_at_ || station.awake() - *refused_at_ < wait) return {};
  const bool alive = last_answer > *std::exchange(refused_at_, std::nullopt) + wait / 3 ||
                     std::ranges::any_of(links_, [&](const auto& entry) {
                       return entry.second.connected && entry.second.own_address && entry.second.round == round_;
                     });
  return alive ? std::nullopt : std::optional(refusal_);
}

std::string Courier::trouble() const {
  const Nic& nic = peer_.station().identity().doors().front();
  if (addresses_.empty()) return trouble_;
  return formatted("from {} {} to {}; {}", nic.name, to_text(nic.ip), to_text(addresses_.front().ip),
                   trouble_.empty() ? "the control link gets no answer" : trouble_);
}

}  // namespace braid
