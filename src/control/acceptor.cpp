#include "control/acceptor.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/log.h"
#include "base/socket.h"

namespace braid::control {
namespace {

constexpr int kBatch = 32;

}  // namespace

SocketAddress Acceptor::address_on(const OwnAddress& own) {
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find(listening_, own, &Listening::address);
  if (known != listening_.end()) return {own.ip, known->port};
  uint16_t port = listening_.empty() ? uint16_t{0} : listening_.front().port;
  OwnSocket socket = listen_on(own, port, ports_);
  add(own, port, std::move(socket));
  return {own.ip, port};
}

void Acceptor::answer_by(const IpAddress& ip, const std::string& nic) {
  const std::lock_guard lock(mutex_);
  const auto is_on_it = [&](const Listening& one) { return one.address.ip == ip; };
  if (std::ranges::count_if(listening_, is_on_it) != 1) return;
  const Listening& first = *std::ranges::find_if(listening_, is_on_it);
  if (OwnSocket second = listen_beside(first.socket, {ip, first.port}, nic); second.get() >= 0)
    add(first.address, first.port, std::move(second));
}

void Acceptor::add(const OwnAddress& address, uint16_t port, OwnSocket socket) {
  poller_.watch(socket.get(), EPOLLIN, kIdBit | listening_.size());
  listening_.push_back({address, port, std::move(socket)});
}

void Acceptor::expect(uint64_t token, Taker& taker) {
  const std::lock_guard lock(mutex_);
  takers_.emplace(token, &taker);
}

void Acceptor::forget(uint64_t token) noexcept {
  const std::lock_guard lock(mutex_);
  takers_.erase(token);
}

void Acceptor::on_ready(uint64_t id, Time now) {
  if ((id & kCallerBit) == 0) return accept_some(id & ~kIdBit, now);
  const auto found = waiting_.find(id);
  if (found == waiting_.end() || read(found->second)) return;
  poller_.forget(found->second.socket.get());
  hand_on(waiting_.extract(found).mapped());
}

void Acceptor::accept_some(size_t index, Time now) {
  std::unique_lock lock(mutex_);
  if (index >= listening_.size()) return;
  Listening& listening = listening_[index];
  lock.unlock();
  for (int left = kBatch; left > 0; --left) {
    Caller caller{accept_from(listening.socket), now + patience_};
    if (caller.socket.get() < 0) {
      const int error = errno;
      if (error == EAGAIN || error == ECONNABORTED) return;
      // The listener stays readable, and would keep this thread spinning.
      listening.paused = paused_ = true;
      poller_.rewatch(listening.socket.get(), 0, kIdBit | index);
      if (!std::exchange(warned_, true)) log::warn("cannot accept a connection: {}", describe_errno(error));
      return;
    }
    if (!read(caller)) {
      hand_on(caller);
      continue;
    }
    const uint64_t id = kIdBit | kCallerBit | ++last_caller_;
    poller_.watch(caller.socket.get(), EPOLLIN, id);
    waiting_.emplace(id, std::move(caller));
  }
}

// A stream's hello is as long as the start of a handshake. What follows either is left for the socket's next owner.
bool Acceptor::read(Caller& caller) {
  for (;;) {
    Bytes known = Bytes(caller.first_bytes).first(caller.length);
    const size_t wanted = take<uint32_t>(known) == kMagic ? sizeof(Handshake) : sizeof(StreamHello);
    if (caller.length == wanted) return false;
    const ssize_t got = ::recv(caller.socket.get(), &caller.first_bytes[caller.length], wanted - caller.length, 0);
    if (got <= 0) return got < 0 && errno == EAGAIN;
    caller.length += static_cast<size_t>(got);
  }
}

void Acceptor::hand_on(Caller& caller) {
  Bytes bytes = Bytes(caller.first_bytes).first(caller.length);
  if (const auto handshake = take<Handshake>(bytes)) return callers_.on_call(std::move(caller.socket), *handshake);
  const auto hello = take<StreamHello>(bytes);
  if (!hello || hello->magic != StreamHello::kMagic || hello->version != kWireVersion) return;
  const std::lock_guard lock(mutex_);
  if (const auto expected = takers_.extract(hello->token)) expected.mapped()->on_accepted(caller.socket.release());
}

void Acceptor::maintain(Time now) {
  while (!waiting_.empty() && waiting_.begin()->second.deadline <= now) {
    poller_.forget(waiting_.begin()->second.socket.get());
    waiting_.erase(waiting_.begin());
  }
  if (!std::exchange(paused_, false)) return;
  const std::lock_guard lock(mutex_);
  for (size_t index = 0; index < listening_.size(); ++index)
    if (std::exchange(listening_[index].paused, false))
      poller_.rewatch(listening_[index].socket.get(), EPOLLIN, kIdBit | index);
}

}  // namespace braid::control
