// Cases on requests, and on calls that overlap them.
#include <atomic>
#include <thread>

#include "cli/check/cases.h"
#include "cli/check/traffic.h"

namespace braid::cli {
namespace {

void requests(Subject& subject) {
  const CommPair pair = subject.connect_to_self();
  const size_t count = subject.net().max_requests();
  const size_t width = subject.group_size();
  Script script(count);
  for (std::vector<Message>& group : script) {
    for (size_t tag = 0; tag < width; ++tag) group.push_back({.size = 4096, .tag = static_cast<int>(tag)});
  }
  // The second lap shows that finished requests are given back.
  for (int lap = 0; lap < 2; ++lap) {
    Sender sender(*pair.send, script);
    Receiver receiver(*pair.receive, script);
    sender.window = count * width;
    receiver.window = count;
    receiver.fill("posting as many receives as a comm must hold");
    poll_until("posting as many sends as a comm must hold", [&] {
      receiver.reap();
      return !sender.post() && sender.full();
    });
    finish(sender, receiver);
  }
}

void null_sizes(Subject& subject) {
  const CommPair pair = subject.connect_to_self();
  Sender sender(*pair.send, assorted());
  Receiver receiver(*pair.receive, assorted());
  sender.wants_sizes = receiver.wants_sizes = false;
  finish(sender, receiver);
}

/// Posts until there is no room. Beyond what it must hold, a plugin may also answer with an error.
template <typename Post>
void overfill(const char* function, size_t must_hold, Post post) {
  char junk = 0;
  for (size_t held = 0, attempt = 0; attempt < 2 * must_hold + 2; ++attempt) {
    // From v9, 1 tells irecv that it may complete early.
    void* const stale = attempt % 2 == 0 ? reinterpret_cast<void*>(1) : &junk;
    void* request = stale;
    const int result = post(&request);
    if (result != BRAID_NCCL_SUCCESS && held >= must_hold) return;
    require_success(result, function);
    require(request != stale, "{} left *request as it was, with {} requests open; it must write a request or NULL",
            function, held);
    if (request) ++held;
  }
}

void no_room(Subject& subject) {
  Net& net = subject.net();
  const CommPair unheard = subject.connect_to_self();
  const CommPair unfed = subject.connect_to_self();
  const Buffer source(*unheard.send, 64 << 10);
  const Buffer target(*unfed.receive, 64 << 10);
  const Part room = target.registration.part(target.bytes());
  overfill("isend", net.max_requests() * subject.group_size(), [&](void** request) {
    return net.isend(unheard.send->raw, source.registration.part(source.bytes()), request);
  });
  overfill("irecv", net.max_requests(), [&](void** request) {
    return net.irecv(unfed.receive->raw, {&room, 1}, request);
  });
  pass_at_once();
}

Script retried_script() { return singles({1 << 20, 8, 64 << 10}); }

void retries_sender(Subject& subject) {
  const CommPair pair = subject.connect_to_peer();
  Sender sender(*pair.send, retried_script());
  sender.post();
  subject.peer->meet();
  poll_until("repeating a refused isend, with no other call", [&] { return sender.started() || sender.post(); });
  finish(sender);
  subject.peer->meet();
}

void retries_receiver(Subject& subject) {
  const CommPair pair = subject.connect_to_peer();
  Receiver receiver(*pair.receive, retried_script());
  subject.peer->meet();
  finish(receiver);
  subject.peer->meet();
}

void registration(Subject& subject) {
  constexpr size_t kPage = 4096;
  constexpr int kLeast = 20;
  const CommPair pair = subject.connect_to_self();
  Script script;
  for (size_t i = 0; i < size_t{8} * kLeast; ++i) script.push_back({{.size = i % 4 == 0 ? 128U << 10U : 256}});
  Sender sender(*pair.send, script);
  Receiver receiver(*pair.receive, script);

  std::atomic<int> laps{0};
  const std::jthread service([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++laps) {
      for (const auto& [comm, bytes] :
           {std::pair(pair.send.get(), sender.bytes()), {pair.receive.get(), receiver.bytes()}}) {
        const Registration same(*comm, bytes);
        const Registration inner(*comm, bytes.subspan(laps % 16 * kPage, 32 * kPage));
        const Registration overlapping(*comm, bytes.subspan(32 * kPage, 32 * kPage));
      }
      sched_yield();
    }
  });
  // The traffic waits for the other thread now and then, so that the two overlap even on one core.
  for (int lap = 0; lap < kLeast; ++lap) {
    poll_until("registering from a second thread", [&, seen = laps.load()] { return laps > seen; });
    for (int turn = 0; turn < 8; ++turn) step(sender, receiver);
  }
  finish(sender, receiver);
}

constexpr Case kCases[] = {
    {"requests", "A comm holds 32 receives, or 8 in v6, and maxRecvs times as many sends.", requests},
    {"null_sizes", "test accepts NULL for sizes.", null_sizes},
    {"no_room", "isend and irecv overwrite junk or 1 in *request, even when they refuse.", no_room},
    {"retries", "Between two processes, repeating a refused isend is enough to get it accepted.", retries_sender,
     retries_receiver},
    {"registration", "A second thread registers and deregisters overlapping ranges under traffic.", registration},
};

}  // namespace

std::span<const Case> requesting_cases() { return kCases; }

}  // namespace braid::cli
