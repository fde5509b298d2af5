#include "cli/team/socket_team.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/number.h"
#include "cli/say.h"

namespace braid::cli {
namespace {

using namespace std::chrono_literals;

/// A letter is its length and then its bytes.
using Length = uint32_t;
constexpr Length kLongestHello = 1024;
constexpr Length kLongestLetter = Length{64} << 20U;
constexpr Seconds kTimeToSend{30};
constexpr Duration kReminder = 10s;

bool write_letter(const Channel& channel, const std::string& bytes) {
  const auto length = static_cast<Length>(bytes.size());
  const std::string whole = std::string(reinterpret_cast<const char*>(&length), sizeof length) + bytes;
  for (std::string_view left = whole; !left.empty();) {
    const ssize_t count = ::send(channel.socket(), left.data(), left.size(), MSG_NOSIGNAL);
    if (count <= 0 && errno != EINTR) return false;
    left.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

int milliseconds_until(Time deadline) {
  const Duration left = std::clamp<Duration>(std::min(deadline, read_clock() + 1s) - read_clock(), 0s, 1s);
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
}

}  // namespace

SocketTeam::SocketTeam(Roster roster, const std::string& purpose)
    : roster_(std::move(roster)), title_("braid " + purpose) {
  if (roster_.rank == 0)
    gather();
  else
    join();
}

std::string SocketTeam::hello() const {
  return formatted("{}\n{}\n{}\n{}\n{:.200}", title_, roster_.rank, PACKAGE_VERSION, roster_.ranks,
                   printable(roster_.job));
}

void SocketTeam::join() {
  const std::string advice =
      formatted("check that rank 0 runs `{}` there, and that no firewall closes that port", title_);
  add(dial(roster_.leader, roster_.wait, true, advice), 0);
  send({0, hello()});
  const std::optional<Envelope> answer = receive(read_clock() + std::chrono::duration_cast<Duration>(kTimeToSend));
  if (answer && answer->bytes == title_) return;
  if (answer && answer->bytes.starts_with(title_))
    throw BadInput(printable(formatted("{} turned rank {} away:{:.400}", roster_.leader.text(), roster_.rank,
                                       answer->bytes.substr(title_.size()))));
  throw Error(Fault::remote, "{} does not answer as `{}` would; choose another --port", roster_.leader.text(), title_);
}

// A name may stand for loopback on its own host, or for a service's address that no host has.
void SocketTeam::gather() {
  if (roster_.ranks == 1) return;
  const Endpoint& leader = roster_.leader;
  const Channel listener = listen_at({leader.is_numeric() ? leader.host : "", leader.port},
                                     "check that rank 0 is on the rendezvous's host, or choose another --port");
  fcntl(listener.socket(), F_SETFL, O_NONBLOCK);
  poller_.watch(listener.socket(), EPOLLIN, listener.socket());
  const Time deadline = read_clock() + std::chrono::duration_cast<Duration>(roster_.wait);
  const auto missing = [&] { return roster_.ranks - 1 - sockets_.size(); };
  for (Time remind = read_clock() + kReminder; missing() > 0 && read_clock() < deadline;) {
    for (const epoll_event& event : poller_.wait(milliseconds_until(deadline))) {
      const auto socket = static_cast<int>(event.data.u64);
      socket == listener.socket() ? accept_all(listener) : read_from(socket);
    }
    if (read_clock() < remind) continue;
    remind += kReminder;
    say(stderr, "waiting on port {} for {} of {} ranks", leader.port, missing(), roster_.ranks);
  }
  poller_.forget(listener.socket());
  for (auto link = links_.begin(); link != links_.end();) {
    const auto& [socket, known] = *link++;
    if (known.rank == kStranger) drop(socket);
  }
  for (int rank = 1; rank < roster_.ranks; ++rank) {
    if (sockets_.contains(rank)) continue;
    absentees_.insert(
        {rank,
         {roster_.name_of(rank), formatted("it did not join {} within {:g} s", leader.text(), roster_.wait.count())}});
  }
  std::erase_if(arrived_, [&](const Envelope& letter) { return absentees_.contains(letter.rank); });
}

void SocketTeam::accept_all(const Channel& listener) {
  for (;;) {
    Channel caller(with_headroom([&] { return accept4(listener.socket(), nullptr, nullptr, SOCK_CLOEXEC); }));
    if (caller.socket() < 0 && (errno == EMFILE || errno == ENFILE))
      throw Error(Fault::system, "rank 0 cannot take {} ranks: {}", roster_.ranks, describe_errno(errno));
    if (caller.socket() < 0) return;
    add(std::move(caller), kStranger);
  }
}

bool SocketTeam::admit(Link& link, const std::string& hello) {
  const std::vector<std::string> theirs = split(hello, '\n');
  const std::vector<std::string> ours = split(this->hello(), '\n');
  if (theirs.size() != ours.size() || theirs[0] != title_) return false;
  const int rank = parse_all<int>(theirs[1]).value_or(0);
  const bool same_job = theirs[4] == ours[4];
  const bool wanted = rank > 0 && rank < roster_.ranks && !sockets_.contains(rank);
  std::string refusal;
  if (!same_job) {
    refusal = "rank 0 belongs to another job; choose another --port";
  } else if (theirs[2] != ours[2]) {
    refusal = formatted("it runs braid {:.20}, and rank 0 runs {}; run the same on all hosts", theirs[2], ours[2]);
  } else if (theirs[3] != ours[3]) {
    refusal = formatted("it counts {:.20} ranks, and rank 0 counts {}; give all the same hosts", theirs[3], ours[3]);
  } else if (!wanted) {
    refusal = "another process has that rank; give all the same hosts, in the same order";
  }
  if (!write_letter(link.channel, refusal.empty() ? title_ : title_ + " " + refusal)) return false;
  if (!refusal.empty()) {
    if (same_job && wanted) absentees_[rank] = {roster_.name_of(rank), refusal.substr(0, refusal.find(';'))};
    return false;
  }
  absentees_.erase(rank);
  std::erase_if(arrived_, [&](const Envelope& letter) { return letter.rank == rank; });  // It was restarted.
  link.rank = rank;
  sockets_[rank] = link.channel.socket();
  return true;
}

void SocketTeam::add(Channel channel, int rank) {
  const int socket = channel.socket();
  set_up(channel, kTimeToSend);
  poller_.watch(socket, EPOLLIN, socket);
  links_.emplace(socket, Link{std::move(channel), rank});
  if (rank != kStranger) sockets_[rank] = socket;
}

// A child may hold a copy of the socket, so closing it would not be enough.
void SocketTeam::drop(int socket) {
  const auto link = links_.extract(socket);
  poller_.forget(socket);
  shutdown(socket, SHUT_RDWR);
  if (sockets_.erase(link.mapped().rank) > 0) arrived_.push_back({.rank = link.mapped().rank, .lost = true});
}

void SocketTeam::read_from(int socket) {
  Link& link = links_.at(socket);
  std::array<char, 65536> block;
  const ssize_t count = recv(socket, block.data(), block.size(), MSG_DONTWAIT);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) return drop(socket);
  link.unread.append(block.data(), count);
  for (Length length = 0; link.unread.size() >= sizeof length;) {
    std::memcpy(&length, link.unread.data(), sizeof length);
    if (length > (link.rank == kStranger ? kLongestHello : kLongestLetter)) return drop(socket);
    if (link.unread.size() < sizeof length + length) return;
    std::string bytes = link.unread.substr(sizeof length, length);
    link.unread.erase(0, sizeof length + length);
    if (link.rank != kStranger)
      arrived_.push_back({link.rank, std::move(bytes)});
    else if (!admit(link, bytes))
      return drop(socket);
  }
}

void SocketTeam::send(const Envelope& letter) {
  const auto found = sockets_.find(letter.rank);
  if (found == sockets_.end())
    arrived_.push_back({.rank = letter.rank, .lost = true});
  else if (!write_letter(links_.at(found->second).channel, letter.bytes))
    drop(found->second);
}

std::optional<Envelope> SocketTeam::receive(Time deadline) {
  while (arrived_.empty()) {
    const std::span<const epoll_event> events = poller_.wait(milliseconds_until(deadline));
    if (events.empty() && read_clock() >= deadline) return std::nullopt;
    for (const epoll_event& event : events) read_from(static_cast<int>(event.data.u64));
  }
  Envelope letter = std::move(arrived_.front());
  arrived_.pop_front();
  if (letter.lost && roster_.rank != 0)
    throw Error(Fault::remote, "rank {} lost its connection to rank 0 at {}; see that rank's output", roster_.rank,
                roster_.leader.text());
  return letter;
}

void SocketTeam::abort(int /*status*/) {
  for (const auto& [socket, link] : links_) write_letter(link.channel, "");
}

Endpoint SocketTeam::meeting_point(int rank) const {
  const Channel& channel = links_.at(sockets_.at(rank)).channel;
  return roster_.rank == 0 ? own_end_of(channel) : other_end_of(channel);
}

}  // namespace braid::cli
