#include "tcp/stream.h"

#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "base/random.h"
#include "base/socket.h"

namespace braid::tcp {
namespace {

/// A host in the same subnet answers a call sooner than this, even if a full listen queue drops the first SYN.
constexpr Duration kLongestAnswer = std::chrono::milliseconds(1200);

size_t size_of(std::span<const iovec> parts) {
  size_t size = 0;
  for (const iovec& part : parts) size += part.iov_len;
  return size;
}

}  // namespace

std::span<iovec> trimmed(std::span<iovec> parts, size_t skipped, size_t most) {
  for (; !parts.empty() && skipped >= parts.front().iov_len; parts = parts.subspan(1)) skipped -= parts.front().iov_len;
  if (parts.empty()) return parts;
  parts.front() = {static_cast<std::byte*>(parts.front().iov_base) + skipped, parts.front().iov_len - skipped};
  size_t count = 0;
  for (; count < parts.size() && most > 0; ++count) most -= parts[count].iov_len = std::min(parts[count].iov_len, most);
  return parts.first(count);
}

Stream::Stream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events)
    : reactor_(reactor), events_(events), mine_{random_number(), route.listener}, shared_(shared), route_(route) {}

Stream::~Stream() { shared_.reporting.forget(*this); }

PathAddress Stream::address() const {
  PathAddress address(sizeof mine_);
  std::memcpy(address.data(), &mine_, sizeof mine_);
  return address;
}

void Stream::connect(const PathAddress& peer) {
  if (peer.size() != sizeof theirs_) throw Error(Fault::remote, "it named a path that cannot exist");
  std::memcpy(&theirs_, peer.data(), sizeof theirs_);
}

void Stream::await_call() {
  shared_.acceptor.expect(mine_.token, *this);
  awaits_call_ = true;
}

void Stream::on_accepted(Descriptor socket) noexcept {
  accepted_ = OwnSocket(socket.release());
  has_accepted_ = true;
  reactor_.signal(*this);
}

void Stream::call() {
  if (std::exchange(awaits_call_, false)) shared_.acceptor.forget(mine_.token);
  int error = 0;
  OwnSocket dialled = shared_.lock.unlocked([&] {
    OwnSocket made = dial();
    error = errno;
    return made;
  });
  errno = error;
  if (socket() < 0) adopt(std::move(dialled), true);
}

OwnSocket Stream::dial() {
  const IpAddress& to = theirs_.listener.ip;
  OwnSocket socket = open_socket(to);
  if (socket.get() < 0) return socket;
  apply_class(socket.get());
  if (route_.binding.bind(socket.get(), to)) bound_at_ = read_clock();
  const int error = start_connecting(socket.get(), route_.binding.source(), theirs_.listener);
  if (error != 0) socket.release();
  errno = error;
  return socket;
}

void Stream::apply_class(int socket) const {
  if (route_.traffic_class < 0) return;
  if (is_ipv4(route_.listener.ip))
    set_option(socket, IPPROTO_IP, IP_TOS, route_.traffic_class);
  else
    set_option(socket, IPPROTO_IPV6, IPV6_TCLASS, route_.traffic_class);
}

void Stream::adopt(OwnSocket socket, bool dialled) {
  if (socket.get() < 0 || !reactor_.watch(*this, socket.get())) return fail(errno);
  if (!dialled) apply_class(socket.get());
  socket_ = std::move(socket);
  known_socket_ = socket_.get();
  hello_due_ = dialled;
  readable_ = !dialled;
  writable_ = true;
}

void Stream::on_ready(uint32_t events) {
  hung_up_ |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
  readable_ |= (events & EPOLLIN) != 0 || hung_up_;
  writable_ |= (events & EPOLLOUT) != 0 && write_error_ == 0;
}

bool Stream::run(size_t most_bytes) {
  if (error_.load(std::memory_order_relaxed) != nullptr) return false;
  if (socket_.get() < 0) {
    if (has_accepted_.exchange(false))
      adopt(std::move(accepted_), false);
    else if (wants_socket())
      adopt(dial(), true);
    if (socket_.get() < 0) return false;
  }
  if (hello_due_) {
    StreamHello hello{.token = theirs_.token};
    iovec part{&hello, sizeof hello};
    hello_due_ = write({&part, 1}) == 0;
  }
  return transfer(most_bytes) && error_.load(std::memory_order_relaxed) == nullptr;
}

size_t Stream::read(std::span<iovec> parts) {
  if (!readable_) return 0;
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const ssize_t got = ::recvmsg(socket_.get(), &message, 0);
  // A short read has emptied the socket, and whatever comes next brings an event. Only the end may have come already.
  readable_ = got > 0 && (hung_up_ || static_cast<size_t>(got) == size_of(parts));
  if (got > 0) return static_cast<size_t>(got);
  const int error = got == 0 ? 0 : errno;
  if (error != EAGAIN || write_error_ != 0) fail(write_error_ != 0 ? write_error_ : error);
  return 0;
}

// An error is left for `read` to report, so that what the peer sent last comes first.
size_t Stream::write(std::span<iovec> parts) {
  if (!writable_ || parts.empty()) return 0;
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const ssize_t sent = ::sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
  writable_ = sent > 0 && static_cast<size_t>(sent) == size_of(parts);
  if (sent >= 0) return static_cast<size_t>(sent);
  if (errno == EAGAIN) return 0;
  write_error_ = errno;
  readable_ = hung_up_ = true;
  return 0;
}

void Stream::fail(int error) {
  if (error == 0) return fail("the other end closed it");
  fail(error == EMFILE ? "there is no descriptor left; raise `ulimit -n`" : std::strerror(error));
}

void Stream::fail(const char* cause) {
  readable_ = writable_ = false;
  if (error_.load(std::memory_order_relaxed) == nullptr) error_ = cause;
  signal_transport();
}

void Stream::report(Arrivals& arrivals) {
  const char* error = error_;
  report_results(arrivals);
  if (error != nullptr && !std::exchange(error_reported_, true)) events_.on_error(error);
}

void Stream::fence() {
  if (std::exchange(fenced_, true)) return;
  if (awaits_call_) shared_.acceptor.forget(mine_.token);
  if (!reactor_.shared()) reactor_.forget(*this, socket_.get());
  shared_.lock.unlocked([&] {
    if (reactor_.shared()) {
      const std::lock_guard still(reactor_.mutex());
      reactor_.forget(*this, socket_.get());
    }
    if (bound_at_ && hello_due_ && write_error_ != ECONNREFUSED && read_clock() - *bound_at_ > kLongestAnswer)
      route_.binding.on_unanswered(theirs_.listener.ip);
    accepted_.release();
    known_socket_ = -1;
    if (resets_ && socket_.get() >= 0) set_option(socket_.get(), SOL_SOCKET, SO_LINGER, linger{1, 0});
    socket_.release();
  });
}

}  // namespace braid::tcp
