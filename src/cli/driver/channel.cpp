#include "cli/driver/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "cli/driver/outcome.h"

namespace braid::cli {

std::pair<Channel, Channel> Channel::pair() {
  int ends[2];
  require_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "make a socket pair");
  return {Channel(ends[0]), Channel(ends[1])};
}

void Channel::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

void Channel::await_hangup() const {
  std::byte unread{};
  while (read({&unread, 1})) continue;
}

void Channel::require_peer(bool present) { require(present, "the other side left or fell silent; see its output"); }

void Channel::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    require_peer(count > 0 || errno == EINTR);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

bool Channel::read(Bytes bytes) const {
  note_step("waiting for the other process");
  while (!bytes.empty()) {
    const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

CommPair connect_to_peer(Context& context, int device, const Channel& peer) {
  Listener listener(context, device);
  Dialer dialer(context, device, peer.swap(listener.handle));
  return establish(dialer, listener);
}

}  // namespace braid::cli
