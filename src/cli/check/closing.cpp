// Cases on teardown: orderly, aborted, and of the library itself.
#include <optional>

#include "cli/check/cases.h"
#include "cli/check/census.h"
#include "cli/check/traffic.h"
#include "cli/driver/children.h"

namespace braid::cli {
namespace {

/// More than sockets will buffer, so that sends stay open.
constexpr size_t kBulk = 4 << 20;
constexpr size_t kOpenRequests = 4;

/// Requests in both directions that may never finish. After an abort errors are expected, so they only end the calls.
class Doomed {
 public:
  explicit Doomed(CommPair pair) : pair_(std::move(pair)) {}

  void post_receives() {
    for (size_t i = 0; i < kOpenRequests; ++i) {
      const Part part = target_registration_->part(target.bytes().subspan(i * kBulk, kBulk));
      void* request = nullptr;
      poll_until("posting receives", [&] { return (request = pair_.receive->irecv({&part, 1})) != nullptr; });
      if (i == 0) receive_ = request;
    }
  }

  /// Tests the oldest receive, and returns whether it has succeeded.
  bool poll_receive() {
    int sizes[kMaxGroup];
    if (!failed_ && !received_) failed_ = pair_.receive->net.test(receive_, &received_, sizes);
    return !failed_ && received_;
  }

  /// Sends as far as the plugin lets it.
  void poll_sends() {
    Net& net = pair_.send->net;
    void* request = nullptr;
    if (!failed_ && sends_.size() < kOpenRequests) {
      failed_ = net.isend(pair_.send->raw, source_registration_->part(source_.bytes()), &request);
    }
    if (request) sends_.push_back(request);
    int done = 0;
    if (!failed_ && sent_ < sends_.size()) failed_ = net.test(sends_[sent_], &done, nullptr);
    if (done) ++sent_;
  }

  /// NCCL frees its buffers next. The target is kept, to show any write that comes later.
  void deregister() {
    note_step("deregistering with requests open");
    source_registration_.reset();
    source_.revoke();
    target_registration_.reset();
    poison(target.bytes());
  }

  void close() { pair_ = {}; }

  Pages target{kOpenRequests * kBulk};

 private:
  CommPair pair_;
  Pages source_{kBulk};
  std::optional<Registration> source_registration_{std::in_place, *pair_.send, source_.bytes()};
  std::optional<Registration> target_registration_{std::in_place, *pair_.receive, target.bytes()};
  void* receive_ = nullptr;
  int received_ = 0;
  std::vector<void*> sends_;
  size_t sent_ = 0;
  bool failed_ = false;
};

void abort_side(Subject& subject) {
  Doomed doomed(subject.connect_to_peer());
  doomed.post_receives();
  linger([&] {
    doomed.poll_receive();
    doomed.poll_sends();
  });
  doomed.deregister();
  subject.peer->meet();
  subject.peer->meet();
  doomed.close();
  require(!first_written(doomed.target.bytes()), "a receive buffer was written after its deregMr");
}

/// Sends only once the other side has deregistered, and knows nothing of that.
void abort_peer(Subject& subject) {
  Doomed doomed(subject.connect_to_peer());
  subject.peer->meet();
  linger([&] { doomed.poll_sends(); });
  subject.peer->meet();
  subject.peer->await_hangup();
  vanish();
}

void outlive_peer(Subject& subject, Context& context) {
  Doomed doomed(connect_to_peer(context, subject.device, *subject.peer));
  doomed.post_receives();
  linger([&] { doomed.poll_sends(); });
  subject.peer->meet();
  subject.peer->await_hangup();
  linger([&] {
    doomed.poll_sends();
    require(!doomed.poll_receive(), "test reported a receive done that the dead peer never sent");
  });
  doomed.deregister();
  doomed.target.revoke();
}

void dead_peer_survivor(Subject& subject) {
  // Without finalize, a plugin has no moment at which it must have let go of everything.
  if (subject.abi < 11) return outlive_peer(subject, subject.context());

  // What a plugin keeps for the whole process is not a leak, so an orderly life sets the mark.
  std::optional<Context> context(std::in_place, subject.net());
  context->properties(subject.device);
  transfer(connect_to_self(*context, subject.device), assorted());
  context.reset();
  const Census before = Census::take();

  context.emplace(subject.net());
  // On abort NCCL closes neither listeners nor connections that are half made.
  Handle handle{};
  void* listener = nullptr;
  require_success(context->net.listen(context->raw, subject.device, handle.data(), &listener), "listen");
  Dialer(*context, subject.device, handle).try_connect();
  outlive_peer(subject, *context);
  context.reset();
  before.require_no_more("an abort and finalize");
}

void dead_peer_victim(Subject& subject) {
  [[maybe_unused]] const CommPair pair = subject.connect_to_peer();
  subject.peer->meet();
  vanish();
}

// The messages are too small to make a plugin open further streams to the peer, which it may keep.
void leaks(Subject& subject) {
  const auto cycles = [&](int count) {
    for (int i = 0; i < count; ++i) transfer(subject.connect_to_self(), singles({8, 128 << 10}));
  };
  // A live connection keeps shared pools and links in being, so that both counts include them.
  const CommPair lasting = subject.connect_to_self();
  transfer(lasting, assorted());
  cycles(8);
  const Census before = Census::take();
  cycles(16);
  before.require_no_more("16 connections were opened and closed");
}

void reload(Subject& subject) {
  const Census before = Census::take();
  for (int life = 0; life < 2; ++life) {
    {
      const Plugin plugin(subject.path);
      const std::unique_ptr<Net> net = plugin.net(subject.abi);
      Context context(*net);
      context.properties(subject.device);
      transfer(connect_to_self(context, subject.device), assorted());
    }
    note_step("running on after dlclose");
    // A library that pins itself in memory may keep its threads.
    if (!Plugin::is_loaded(subject.path)) before.require_no_more_threads("the library was unloaded");
  }
}

constexpr Case kCases[] = {
    {"abort", "With requests open and the peer still sending, deregMr ends all access and the closes return.",
     abort_side, abort_peer},
    {"dead_peer", "With the peer dead, teardown returns, and finalize leaves no descriptor or thread.",
     dead_peer_survivor, dead_peer_victim},
    {"leaks", "Descriptors and threads stay flat as connections come and go.", leaks},
    {"reload", "The library can be unloaded, leaves no thread, and works when loaded again.", reload},
};

}  // namespace

std::span<const Case> closing_cases() { return kCases; }

}  // namespace braid::cli
