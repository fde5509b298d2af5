#include "core/session/control_channel.h"

#include <algorithm>

namespace braid {
namespace {

/// The longest pause between calls to a host that does not answer.
constexpr Duration kLongestRedial = std::chrono::seconds(1);
/// The longest pause between questions while a rail is in doubt. A verdict waits for a fresh answer.
constexpr Duration kLongestAsk = std::chrono::milliseconds(80);
/// How long a host that takes our bytes is trusted while it may not be the peer's.
constexpr Duration kLongestTrust = std::chrono::seconds(4);
constexpr Duration kHurryTime = std::chrono::milliseconds(60);

}  // namespace

ControlChannel::ControlChannel(Remote& remote, ControlLinks& links)
    : local_(remote.local()),
      remote_(remote),
      all_(links),
      session_(local_.random_name()),
      first_(local_.config().first_sequence),
      received_(first_),
      patience_(local_.config().ask_after()) {}

void ControlChannel::call(const Handle& handle) {
  token_ = handle.token;
  learn({handle.control_addresses().begin(), handle.control_addresses().end()}, 1);
  const Identity& here = local_.identity();
  const std::span<const Nic> nics = std::span(here.control_nics()).first(here.own_control_nics());
  const auto doubt = [&](const SocketAddress& address) {
    const auto near = [&](const Nic& nic) { return !nic.unplugged && same_subnet(nic.ip, address.ip, nic.prefix); };
    // A standby that is as fast may be the port to which the peer is cabled.
    const auto cabled = [&](const Nic& nic) {
      return near(nic) && nic.kind != Nic::Kind::overlay && nic.megabits > 0 && nic.megabits >= nics.front().megabits;
    };
    return std::tuple(leads_back_here(address), std::ranges::none_of(nics, near),
                      std::ranges::none_of(here.control_nics(), cabled));
  };
  std::vector<SocketAddress> sorted = addresses_;
  std::ranges::stable_sort(sorted, {}, doubt);
  addresses_ = std::move(sorted);
  dial(1);
}

bool ControlChannel::leads_back_here(const SocketAddress& address) const {
  const auto ours = [&](const SocketAddress& one) {
    return std::ranges::count(local_.identity().control_nics(), one.ip, &Nic::ip) > 0;
  };
  return ours(address) && !std::ranges::all_of(addresses_, ours);
}

void ControlChannel::learn(std::vector<SocketAddress> addresses, size_t own) {
  addresses_ = std::move(addresses);
  own_addresses_ = own;
}

void ControlChannel::dial(size_t count) {
  const Handshake handshake{.to_context = remote_.identity().id,
                            .from_context = local_.identity().id,
                            .token = token_,
                            .to_session = their_session_,
                            .from_session = session_,
                            .host = ShortName::of(local_.identity().host),
                            .round = ++round_};
  waiting_since_ = local_.awake();
  dial_due_ = checking_ = false;
  const bool reached_host = std::exchange(reached_host_, false);
  const std::vector<Nic>& nics = local_.identity().control_nics();
  const auto call_one = [&](const std::optional<OwnAddress>& source, size_t to) {
    const LinkId link = all_.control->dial(source, addresses_[to], handshake);
    all_.owners[link] = &remote_;
    links_[link] = {
        .round = round_, .dialled = true, .own_address = to < own_addresses_ && !leads_back_here(addresses_[to])};
    catch_up(link);
  };
  for (size_t to = 0; to < count; ++to) {
    // No route says on which link a link-local address is.
    const size_t before = links_.size();
    for (const Nic& nic : nics)
      if (is_link_local(addresses_[to].ip) && is_link_local(nic.ip)) call_one(nic.own_address(), to);
    if (links_.size() == before) call_one({}, to);
  }
  if (round_ == 1 && their_session_ == 0) return;
  // Where one route leads to all those addresses, only a source address makes a call leave by another NIC.
  // If the likely pairs bring no answer, every pair gets its turn.
  const bool searching = patience_ >= kLongestRedial && !reached_host;
  const size_t likely = std::min(local_.identity().own_control_nics() + 1, nics.size());
  for (size_t from = 0; from < (searching ? nics.size() : likely) && nics.size() > 1 && count > 0; ++from) {
    const size_t to = searching && round_ % 2 == 0 ? (from + round_ / 2) % count : std::min(from, count - 1);
    if (is_ipv4(nics[from].ip) == is_ipv4(addresses_[to].ip)) call_one(nics[from].own_address(), to);
  }
}

// Each call to a stopped process takes a place in its listener's queue, so those get rare.
void ControlChannel::redial() {
  const Duration longest = reached_host_ ? local_.config().peer_timeout / 4 : kLongestRedial;
  patience_ = std::min(2 * patience_, longest);
  // The very first attempt to connect is left open: at the start of a large job it may only be slow.
  close_links([](const LinkState& link) { return link.dialled && !link.answered && link.round > 1; });
  dial(addresses_.size());
}

void ControlChannel::catch_up(LinkId link) {
  Control& control = *all_.control;
  Sequence number = first_;
  for (const Message& message : unacknowledged_) control.send(link, {session_, number++, received_, message});
  if (!waiting()) control.send(link, {session_, 0, received_});
}

template <class Predicate>
void ControlChannel::close_links(Predicate matches) {
  std::erase_if(links_, [&](const auto& entry) {
    if (!matches(entry.second)) return false;
    all_.owners.erase(entry.first);
    all_.control->close(entry.first);
    return true;
  });
}

void ControlChannel::hurry(const Message& message) {
  if (std::holds_alternative<message::Ping>(message)) return;
  hurry_until_ = local_.awake() + kHurryTime;
  remote_.alert();
}

void ControlChannel::close() {
  closed_ = true;
  close_links([](const LinkState&) { return true; });
}

void ControlChannel::send(Message message) {
  if (closed_) return;
  hurry(message);
  if (!waiting()) waiting_since_ = local_.awake();
  const ControlPacket packet{session_, first_ + unacknowledged_.size(), received_, message};
  for (const auto& [link, state] : links_) all_.control->send(link, packet);
  unacknowledged_.push_back(std::move(message));
  receipt_due_ = false;
}

void ControlChannel::ask() {
  if (waiting() || local_.awake() - asked_ < std::min(local_.config().ask_after() / 2, kLongestAsk)) return;
  asked_ = local_.awake();
  send(message::Ping{});
}

void ControlChannel::tick() {
  if (std::exchange(receipt_due_, false))
    for (const auto& [link, state] : links_) all_.control->send(link, {session_, 0, received_});
  if (gone_ && refused()) return;
  if (dial_due_ || (waiting() && local_.awake() >= waiting_since_ + patience_ && check_links())) redial();
}

bool ControlChannel::check_links() {
  if (!std::exchange(checking_, true)) {
    for (auto& [link, state] : links_) {
      state.checking = true;
      all_.control->check(link);
    }
  }
  return std::ranges::none_of(links_, [](const auto& entry) { return entry.second.checking; });
}

void ControlChannel::on_checked(LinkId link, bool delivered) {
  LinkState& state = links_.at(link);
  state.checking = false;
  const bool peers_host = state.answered || state.own_address;
  if (!delivered || !(peers_host || patience_ < kLongestTrust) || !std::exchange(checking_, false)) return;
  reached_host_ |= peers_host;
  patience_ += std::min(patience_, kLongestRedial);
  // The link may break before the answer comes, so the next check needs something new to go by.
  receipt_due_ = true;
}

void ControlChannel::on_handshake(LinkId link, const Handshake& handshake) {
  their_session_ = handshake.from_session;
  their_round_ = std::max(their_round_, handshake.round);
  all_.owners[link] = &remote_;
  links_[link] = {.round = handshake.round, .answered = true};
  catch_up(link);
  close_links([&](const LinkState& other) { return !other.dialled && other.round < their_round_; });
}

void ControlChannel::on_connected(LinkId link) {
  LinkState& state = links_.at(link);
  state.connected = true;
  reached_host_ |= state.own_address;
}

bool ControlChannel::on_packet(LinkId link, const ControlPacket& packet) {
  if (their_session_ == 0) their_session_ = packet.session;
  if (packet.session != their_session_) return false;
  refused_at_.reset();
  if (packet.received > first_ + unacknowledged_.size() || (packet.message && packet.number > received_))
    throw Error(Fault::remote, "control messages were lost; report this as a bug");

  if (LinkState& state = links_.at(link); !std::exchange(state.answered, true) && state.round == round_)
    close_links([&](const LinkState& other) { return other.dialled && &other != &state; });
  // Two ends that call each other at once have two links. The leader's stays, now that it is seen to work.
  if (const LinkState& state = links_.at(link);
      state.dialled && state.round == round_ && local_.identity().id < remote_.identity().id)
    close_links([](const LinkState& other) { return !other.dialled; });
  if (first_ < packet.received) {
    for (; first_ < packet.received; ++first_) unacknowledged_.pop_front();
    round_trip_ = local_.awake() - std::exchange(waiting_since_, local_.awake());
    patience_ = local_.config().ask_after();
    reached_host_ = checking_ = false;
    trouble_.clear();
  }
  if (!packet.message || packet.number < received_) return false;
  ++received_;
  hurry(*packet.message);
  return receipt_due_ = true;
}

void ControlChannel::on_closed(LinkId link, const std::string& cause, LinkEnd how) {
  const LinkState state = links_.extract(link).mapped();
  trouble_ = cause;
  if (links_.empty() && addresses_.empty())
    throw Error(Fault::remote, "it hung up before describing itself ({})", cause);
  if (how == LinkEnd::gone) {
    gone_ = true;
    refused_at_ = refused_at_.value_or(local_.awake());
    refusal_ = cause;
    return;
  }
  if (!state.answered && state.round == round_ && state.own_address && how == LinkEnd::refused && !refused_at_) {
    refused_at_ = local_.awake();
    refusal_ = cause;
  }
  // Whether the peer died or only the link did, a new call will tell.
  const bool first_call = state.dialled && round_ == 1;
  dial_due_ |= (state.answered || first_call || how == LinkEnd::stale) &&
               std::ranges::none_of(links_, [](const auto& entry) { return entry.second.answered; });
}

// A firewall may refuse one address while another works, so a refusal counts only if nothing else is heard for a while.
// That is also the time in which what a dead peer sent last can land.
std::optional<std::string> ControlChannel::proof_of_death(std::optional<Time> last_answer) {
  const Duration wait = local_.config().drain_time;
  if (!refused_at_ || local_.awake() - *refused_at_ < wait) return {};
  const bool alive = last_answer > *std::exchange(refused_at_, std::nullopt) + wait / 3 ||
                     std::ranges::any_of(links_, [&](const auto& entry) {
                       return entry.second.connected && entry.second.own_address && entry.second.round == round_;
                     });
  return alive ? std::nullopt : std::optional(refusal_);
}

std::string ControlChannel::trouble() const {
  const Nic& nic = local_.identity().control_nics().front();
  if (addresses_.empty()) return trouble_;
  return formatted("from {} {} to {}; {}", nic.name, to_text(nic.ip), to_text(addresses_.front()),
                   trouble_.empty() ? "the control link gets no answer" : trouble_);
}

}  // namespace braid
