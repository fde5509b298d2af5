#include "control/context_links.h"

#include "control/multiplexer.h"

namespace braid::control {

void ContextLinks::attach(std::function<void()> wake) {
  wake_ = std::move(wake);
  multiplexer_.attach(*this);
}

void ContextLinks::flush() noexcept {
  if (has_commands_) multiplexer_.flush(*this);
}

void ContextLinks::detach() noexcept { multiplexer_.detach(*this); }

LinkId ContextLinks::dial(const std::optional<OwnAddress>& source, const SocketAddress& address,
                          const Handshake& handshake) {
  const LinkId link = multiplexer_.new_link_id();
  add({link, Dial{source, address, handshake}});
  return link;
}

void ContextLinks::add(Command command) {
  const std::lock_guard lock(mutex_);
  commands_.push_back(std::move(command));
  has_commands_ = true;
}

std::vector<ContextLinks::Command> ContextLinks::take_commands() {
  const std::lock_guard lock(mutex_);
  has_commands_ = false;
  return std::exchange(commands_, {});
}

void ContextLinks::report(Event event) {
  std::unique_lock lock(mutex_);
  events_.push_back(std::move(event));
  if (events_.size() > 1) return;
  lock.unlock();
  wake_();
}

void ContextLinks::on_no_memory() noexcept {
  broken_ = true;
  wake_();
}

bool ContextLinks::poll(ControlEvents& events, Time /*now*/) {
  if (broken_) throw std::bad_alloc();
  std::unique_lock lock(mutex_);
  if (events_.empty()) return false;
  const auto [link, body] = std::move(events_.front());
  events_.pop_front();
  const bool more = !events_.empty();
  lock.unlock();
  if (const auto* packet = std::get_if<ControlPacket>(&body))
    events.on_packet(link, *packet);
  else if (const auto* handshake = std::get_if<Handshake>(&body))
    events.on_handshake(link, *handshake);
  else if (const auto* check = std::get_if<Check>(&body))
    events.on_checked(link, check->delivered);
  else if (const auto* closed = std::get_if<Closed>(&body))
    events.on_closed(link, closed->cause, closed->how);
  else
    events.on_connected(link);
  return more;
}

}  // namespace braid::control
