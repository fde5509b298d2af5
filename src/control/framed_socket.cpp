#include "control/framed_socket.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "base/bytes.h"
#include "base/error.h"

namespace braid::control {
namespace {

/// Above the ledgers of 8,192 connections to one peer with every receive open.
constexpr size_t kLongestFrame = 256 << 20;

}  // namespace

void FramedSocket::add(const Frame& frame) {
  const Header header{frame.kind, frame.link, static_cast<uint32_t>(frame.body.size())};
  // Half a frame would garble the other links.
  if (const size_t needed = unsent_.size() + sizeof header + frame.body.size(); needed > unsent_.capacity())
    unsent_.reserve(2 * needed);
  unsent_.append(reinterpret_cast<const char*>(&header), sizeof header).append(frame.body);
}

void FramedSocket::write() {
  if (unsent_.empty()) return;
  const ssize_t sent = ::send(fd(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return;
  // After ENOBUFS the socket would go on working, with a gap in its frames.
  if (sent < 0) ::shutdown(fd(), SHUT_RDWR);
  if (sent > 0) sent_ += static_cast<size_t>(sent);
  unsent_.erase(0, static_cast<size_t>(sent));
}

// A caller's count includes its SYN, which at worst has it wait for one more check.
uint64_t FramedSocket::acknowledged() const {
  tcp_info info{};
  socklen_t length = sizeof info;
  ::getsockopt(fd(), IPPROTO_TCP, TCP_INFO, &info, &length);
  return info.tcpi_bytes_acked;
}

bool FramedSocket::read() {
  unread_.erase(0, std::exchange(taken_, 0));
  const size_t before = unread_.size();
  std::array<char, 16 << 10> block;
  while (failure_.empty()) {
    const ssize_t got = ::recv(fd(), block.data(), block.size(), 0);
    if (got < 0 && errno == EAGAIN) break;
    if (got <= 0)
      fail(got == 0 ? 0 : errno);
    else if (unread_.append(block.data(), static_cast<size_t>(got)).size() > 2 * kLongestFrame)
      fail("it sends too much");
  }
  return unread_.size() > before;
}

std::optional<FramedSocket::Frame> FramedSocket::next() {
  Bytes rest = std::as_bytes(std::span(unread_)).subspan(taken_);
  const auto header = take<Header>(rest);
  if (header && (header->kind > Kind::leave || header->length > kLongestFrame)) {
    fail("a message cannot be read");
    return {};
  }
  if (!header || header->length > rest.size()) return {};
  taken_ += sizeof(Header) + header->length;
  return Frame{header->kind, header->link, {reinterpret_cast<const char*>(rest.data()), header->length}};
}

void FramedSocket::fail(int error) {
  failure_ = error == 0 ? "closed" : describe_errno(error);
  refused_ = error == 0 || error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
}

}  // namespace braid::control
