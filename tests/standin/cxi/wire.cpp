#include "standin/cxi/wire.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <random>

namespace braid::standin::cxi {
namespace {

sockaddr_un socket_name(const std::string& path) {
  sockaddr_un name{AF_UNIX, {}};
  if (path.copy(name.sun_path, sizeof name.sun_path - 1) < path.size()) breach("CXI_DEVICE_FOLDER is too long");
  return name;
}

/// A link to the socket of the process that has the endpoint.
std::string path_of(uint32_t nic, uint32_t pid) {
  return model().folder + "/" + name_of(nic) + "." + std::to_string(pid);
}

std::string socket_of(uint64_t process) { return model().folder + "/" + std::to_string(process); }

uint64_t random_name() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

}  // namespace

Wire::Wire()
    : process_(random_name()),
      socket_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      links_(::open((model().folder + "/links").c_str(), O_RDONLY | O_CLOEXEC)) {
  const sockaddr_un name = socket_name(socket_of(process_));
  if (links_.get() < 0 || ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0)
    breach("CXI_DEVICE_FOLDER cannot be used; start the process by with-device");
}

std::optional<Claim> Wire::claim(uint32_t nic) const {
  for (uint32_t pid = 0; pid < model().endpoints; ++pid) {
    const std::string path = path_of(nic, pid);
    Descriptor lock(::open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) continue;
    release(nic, pid);
    if (::symlink(socket_of(process_).c_str(), path.c_str()) == 0) return Claim{pid, std::move(lock)};
  }
  return {};
}

void Wire::release(uint32_t nic, uint32_t pid) { ::unlink(path_of(nic, pid).c_str()); }

void Wire::request(Packet packet) {
  const c_fab_addr to = packet.header.command.dfa;
  packet.header.process = process_;
  outboxes_[path_of(to.unicast.nid, to.unicast.endpoint_defined % (1U << kPidBits))].push_back({std::move(packet), {}});
}

void Wire::answer(Header request, c_return_code result, std::vector<std::byte> payload) {
  request.type = Header::answer;
  request.result = result;
  outboxes_[socket_of(request.process)].push_back({{request, std::move(payload)}, {}});
}

// A NIC reaches even itself through its switch. It repeats a packet until its patience ends.
Wire::Fate Wire::transmit(const std::string& to, Waiting& waiting, std::string_view links) {
  Header& header = waiting.packet.header;
  const auto either_is = [&](char state) {
    return links.at(header.nic - 1) == state || links.at(header.command.dfa.unicast.nid - 1) == state;
  };
  const auto refuse = [&](c_return_code why) {
    if (header.type == Header::answer || header.type == Header::clear) return Fate::gone;
    header.type = Header::answer;
    header.result = why;
    refusals_.push_back({header, {}});
    return Fate::gone;
  };
  if (header.type != Header::ping && (either_is('c') || (either_is('p') && header.type == Header::get)))
    return Fate::held;
  if (header.type != Header::ping && either_is('d')) {
    if (!waiting.down_since) waiting.down_since = read_clock();
    if (read_clock() - *waiting.down_since < model().patience) return Fate::held;
    if (header.type != Header::answer) return refuse(C_RC_UNDELIVERABLE);
    // It stands for the initiator's own timeout, so it gets through.
    header.result = C_RC_UNDELIVERABLE;
  }
  sockaddr_un name = socket_name(to);
  std::vector<std::byte>& payload = waiting.packet.payload;
  std::array parts{iovec{&header, sizeof header}, iovec{payload.data(), payload.size()}};
  const msghdr message{&name, sizeof name, parts.data(), parts.size(), nullptr, 0, 0};
  if (::sendmsg(socket_.get(), &message, MSG_NOSIGNAL) >= 0) return Fate::gone;
  return errno == EAGAIN ? Fate::no_room : refuse(C_RC_VNI_NOT_FOUND);
}

bool Wire::exchange(const std::function<void(const Packet&)>& on_packet) {
  bool busy = false;
  static Packet& next = *new Packet{{}, std::vector<std::byte>(kMostPayload)};
  std::array parts{iovec{&next.header, sizeof next.header}, iovec{next.payload.data(), kMostPayload}};
  msghdr message{nullptr, 0, parts.data(), parts.size(), nullptr, 0, 0};
  for (ssize_t size = 0; (size = ::recvmsg(socket_.get(), &message, 0)) > 0; busy = true)
    on_packet({next.header, {next.payload.begin(), next.payload.begin() + (size - ssize_t{sizeof next.header})}});
  if (outboxes_.empty()) return busy;

  std::array<char, kMostNics> links{};
  if (::pread(links_.get(), links.data(), links.size(), 0) != kMostNics) breach("the file `links` is too short");
  for (auto& [to, outbox] : outboxes_) {
    // A packet may pass one that waits for a link, but not one that found no room.
    for (auto each = outbox.begin(); each != outbox.end();) {
      const Fate fate = transmit(to, *each, {links.data(), links.size()});
      if (fate == Fate::no_room) break;
      busy |= fate == Fate::gone;
      each = fate == Fate::gone ? outbox.erase(each) : std::next(each);
    }
  }
  std::erase_if(outboxes_, [](const auto& entry) { return entry.second.empty(); });
  for (const Packet& refusal : std::exchange(refusals_, {})) on_packet(refusal);
  return busy;
}

void Wire::wait(Duration time) const {
  pollfd socket{socket_.get(), POLLIN, 0};
  const timespec limit{0, std::chrono::nanoseconds(time).count()};
  ::ppoll(&socket, 1, &limit, nullptr);
}

}  // namespace braid::standin::cxi
