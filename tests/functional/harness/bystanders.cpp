#include "functional/harness/bystanders.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "functional/harness/rank.h"

namespace braid::test {

Bystanders::Bystanders(cli::Context& context, const cli::Channel& peer, bool leads) : peer_(peer) {
  for (const bool forwards : {true, false}) {
    // One that is copied, one of a single chunk, and one of several.
    for (const size_t size : {1000, 100'000, 1'500'000})
      streams_.emplace_back(connect(context, peer, leads == forwards), forwards ? size : size + 1);
  }
  run_until("the bystanders to start",
            [&] { return std::ranges::all_of(streams_, [](const Stream& stream) { return stream.done() > 0; }); });
  meet();
}

Bystanders::Bystanders(cli::Context& context, const cli::Channel& peer, bool leads, std::initializer_list<size_t> sizes)
    : peer_(peer) {
  for (const size_t size : sizes) streams_.emplace_back(connect(context, peer, leads), size);
}

// The bystanders' own progress hides a hang from the parent, so this needs a deadline.
void Bystanders::run_until(const char* what, const std::function<bool()>& ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  cli::poll_until("moving the bystanders' messages", [&] {
    expect(std::chrono::steady_clock::now() < deadline, "gave up waiting for {}", what);
    for (Stream& stream : streams_) stream.step();
    return ready();
  });
}

void Bystanders::run_for(size_t messages) {
  run_until("messages", [&, goal = streams_[0].done() + messages] { return streams_[0].done() > goal; });
}

void Bystanders::meet() {
  peer_.send('.');
  pollfd channel{.fd = peer_.socket(), .events = POLLIN};
  run_until("the other rank", [&] { return ::poll(&channel, 1, 0) > 0; });
  peer_.receive<char>();
}

void Bystanders::watch_abort(End end, size_t size, bool aborts, bool reused) {
  const bool sends = end.sends;
  std::optional<Stream> victim(std::in_place, std::move(end), size);
  victim->may_fail = !aborts;
  meet();
  run_until("the aborted connection", [&] {
    if (aborts && !sends) return victim->catch_in_mid_write();
    return victim->step() || (aborts && victim->done() > 0);
  });
  if (aborts) {
    // With none open it would be a mere close.
    victim->leave_request_open();
  } else {
    expect(victim->error() == BRAID_NCCL_REMOTE_ERROR, "the peer's abort gave result {}", victim->error());
    expect_one_warning({"aborted", " -> "});
  }
  const cli::Bytes memory = aborts && reused ? victim->deregister() : cli::Bytes();
  if (memory.empty()) victim.reset();
  cli::poison(memory);
  meet();
  expect(!cli::first_written(memory), "memory was written after its deregMr");
}

void Bystanders::finish() {
  meet();
  for (Stream& stream : streams_)
    stream.limit = std::max(stream.posted(), peer_.swap(stream.posted())) + 2 * Stream::kDepth;
  run_until("the bystanders to finish", [&] { return std::ranges::all_of(streams_, &Stream::step); });
  meet();
}

}  // namespace braid::test
