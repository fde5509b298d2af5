#include "functional/harness/stream.h"

#include <algorithm>

#include "functional/harness/rank.h"

namespace braid::test {

End connect(cli::Context& context, const cli::Channel& peer, bool sends, int device) {
  End end{.sends = sends};
  if (sends) {
    cli::Dialer dialer(context, device, peer.receive<cli::Handle>());
    cli::poll_until("connecting", [&] { return (end.comm = dialer.try_connect()) != nullptr; });
  } else {
    cli::Listener listener(context, device);
    peer.send(listener.handle);
    cli::poll_until("accepting", [&] { return (end.comm = listener.try_accept()) != nullptr; });
  }
  return end;
}

std::array<End, 2> connect_to_self(cli::Context& context) {
  cli::CommPair pair = cli::connect_to_self(context, 0);
  return {End{std::move(pair.send), true}, End{std::move(pair.receive), false}};
}

Stream::Stream(End end, size_t size, uint64_t messages)
    : limit(messages), end_(std::move(end)), size_(size), ring_(kDepth * size) {
  if (!end_.sends) return;
  for (uint64_t message = 0; message < std::min<uint64_t>(kDepth, limit); ++message)
    cli::fill_pattern(slot(message), seed(message));
}

cli::Bytes Stream::slot(uint64_t message) const { return ring_.bytes().subspan(message % kDepth * size_, size_); }

bool Stream::step() {
  post_all();
  if (error_ == 0 && done_ == landed_ && landed_ < posted_) test();
  if (done_ < landed_) reap();
  return error_ != 0 || done_ == limit;
}

// It does not yield, which on a busy machine would leave it few looks.
bool Stream::catch_in_mid_write() {
  while (done_ < landed_) reap();
  while (error_ == 0 && landed_ < std::min(limit, done_ + kDepth)) {
    post_all();
    if (landed_ < posted_) test();
    for (uint64_t message = landed_; message < posted_; ++message)
      if (half_received(message)) return true;
  }
  return false;
}

void Stream::leave_request_open() {
  cli::poll_until("posting a request", [&] { return post(1); });
}

cli::Bytes Stream::deregister() {
  registration_.reset();
  return ring_.bytes();
}

// The plugin may be writing these words, and either answer will do then.
__attribute__((no_sanitize("thread"))) bool Stream::half_received(uint64_t message) const {
  const auto* words = reinterpret_cast<const volatile uint64_t*>(slot(message).data());
  return words[0] != 0 && words[size_ / sizeof *words - 1] == 0;
}

bool Stream::succeeded(int result, const char* function) {
  if (!may_fail) cli::require_success(result, function);
  error_ = result;
  return result == BRAID_NCCL_SUCCESS;
}

bool Stream::post(int tag) {
  const cli::Comm& comm = *end_.comm;
  const cli::Part part = registration_->part(slot(posted_), tag);
  void*& request = requests_[posted_ % kDepth];
  const bool fine = end_.sends ? succeeded(comm.net.isend(comm.raw, part, &request), "isend")
                               : succeeded(comm.net.irecv(comm.raw, {&part, 1}, &request), "irecv");
  return fine && request != nullptr;
}

void Stream::post_all() {
  while (error_ == 0 && posted_ < limit && posted_ - done_ < kDepth && post()) ++posted_;
}

void Stream::test() {
  int done = 0;
  int size = -1;
  if (!succeeded(end_.comm->net.test(requests_[landed_ % kDepth], &done, &size), "test") || done == 0) return;
  expect(static_cast<size_t>(size) == size_, "test reported {} bytes for message {} of {}", size, landed_, size_);
  ++landed_;
}

void Stream::reap() {
  if (end_.sends) {
    cli::fill_pattern(slot(done_), seed(done_ + kDepth));
  } else {
    const auto wrong = cli::first_wrong(slot(done_), seed(done_));
    expect(!wrong, "wrong byte at offset {} of message {} of {} bytes", wrong.value_or(0), done_, size_);
    std::fill_n(slot(done_).data(), size_, std::byte{0});
  }
  ++done_;
  cli::note_progress();
}

}  // namespace braid::test
