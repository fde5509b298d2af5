// Usage: messages PLUGIN COUNT IDLE_PEERS KIND:BYTES:RECEIVE_BYTES...
//
// Sends messages, one at a time, between two communicators of any net plugin. The receiving one has the idle peers too.
// The buffers are registered as a GPU's if the device takes those. Each run warms up, and then measures by its KIND:
//
//   plain     COUNT messages.
//   flushed   COUNT messages, each followed by iflush and its tests.
//   silent    A few messages, each after a long silence.
//   empty     COUNT tests of a receive for which nothing has been sent.
//   round     The same, going round the receives of 16 connections, as NCCL's proxy does.
//
// Prints a JSON array with the averages of each run. They include work requests if NCCL_IBVERBS_LIB names the null
// verbs library. With MESSAGES_PAUSE it first says "connected", and waits for a key, so that a profiler can leave out
// the set-up.
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <numeric>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "base/format.h"
#include "standin/null_verbs/user.h"

namespace braid::cli {
namespace {

/// Enough for every ring to wrap, and for the two ends to settle on how they use grants.
constexpr uint64_t kWarmUpMessages = 1024;
constexpr size_t kConnectionsInRound = 16;
constexpr uint64_t kSilences = 10;
/// Long enough for both ends to take the other for idle.
constexpr std::chrono::milliseconds kSilence(150);

struct Run {
  enum class Kind { plain, flushed, silent, empty, round };

  explicit Run(const std::string& text) {
    constexpr std::array<std::string_view, 5> kNames{"plain", "flushed", "silent", "empty", "round"};
    std::istringstream fields(text);
    std::string name;
    char colon = 0;
    std::getline(fields, name, ':') >> bytes >> colon >> receive_bytes;
    const auto* const found = std::ranges::find(kNames, name);
    if (!fields || !fields.eof() || colon != ':' || found == kNames.end() || bytes < sizeof(uint64_t) ||
        bytes > receive_bytes || receive_bytes > kLargestMessage)
      throw BadInput(formatted("{} is not a run; give one like plain:64:524288, of 8 bytes to 1 GiB", text));
    kind = static_cast<Kind>(found - kNames.begin());
  }

  bool in_vain() const { return kind == Kind::empty || kind == Kind::round; }

  Kind kind = Kind::plain;
  size_t bytes = 0;
  size_t receive_bytes = 0;
};

/// Lets the plugin's own thread, which may have a lock, finish. Spinning while that thread waits for a CPU would be
/// counted against the plugin.
void give_way(int failed_passes) {
  if (failed_passes > 16)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  else if (failed_passes > 2)
    sched_yield();
}

/// While it measures, it calls the C runtime only to wait, since a profiler charges the runtime to the plugin.
class Exchange {
 public:
  Exchange(const CommPair& comms, const Run& run, int type)
      : comms_(comms),
        run_(run),
        type_(type),
        source_(*comms.send, source_pages_.bytes(), type),
        target_(*comms.receive, target_pages_.bytes(), type) {}

  /// Returns the run's JSON object. `all` has this exchange, and the others of a round.
  std::string carry_out(uint64_t count, const NullVerbs& library, std::deque<Exchange>& all) {
    library.set_payload(room_);
    for (uint64_t i = 0; i < kWarmUpMessages; ++i) complete(post_receive());
    for (size_t i = 0; run_.in_vain() && i < all.size(); ++i) {
      all[i].complete(all[i].post_receive());
      unanswered_.push_back(all[i].post_receive());
      // The first takes what the post has left to do.
      test_in_vain(i);
    }
    const uint64_t repeats = run_.kind == Run::Kind::silent ? kSilences : count;
    library.take_counts();
    const uint64_t calls = measure(repeats);
    const null_verbs::Counts counts = library.take_counts();
    for (size_t i = 0; i < unanswered_.size(); ++i) all[i].complete(unanswered_[i]);
    library.set_payload({});

    const auto each = [&](uint64_t total) { return static_cast<double>(total) / static_cast<double>(repeats); };
    return formatted(R"({{"gpu": {}, "bytes": {}, "repeats": {}, "calls": {}, "send_requests": {}, )"
                     R"("send_doorbells": {}, "receive_requests": {}, "receive_doorbells": {}, "completions": {}, )"
                     R"("polls": {}}})",
                     type_ != BRAID_NCCL_PTR_HOST, run_.bytes, repeats, each(calls), each(counts.send_requests),
                     each(counts.send_doorbells), each(counts.receive_requests), each(counts.receive_doorbells),
                     each(counts.completions), each(counts.polls));
  }

 private:
  /// Returns how many calls it made. bench/instructions.py counts from inside this function, which it knows by name.
  [[gnu::noinline]] uint64_t measure(uint64_t repeats) {
    calls_ = 0;
    for (uint64_t i = 0; i < repeats; ++i) {
      if (run_.kind == Run::Kind::silent) std::this_thread::sleep_for(kSilence);
      if (run_.in_vain())
        test_in_vain(i % unanswered_.size());
      else
        complete(post_receive());
    }
    return calls_;
  }

  void* post_receive() {
    return post([&] { return comms_.receive->irecv({&room_, 1}); });
  }

  /// Sends the message for this receive, and waits for both.
  void complete(void* receive) {
    stamp(message_, ++number_);
    void* send = post([&] { return comms_.send->isend(message_); });
    int size = 0;
    bool sent = false;
    bool received = false;
    for (int pass = 0; !sent || !received; ++pass) {
      give_way(pass);
      int sent_size = 0;
      sent = sent || test(send, &sent_size);
      received = received || test(receive, &size);
    }
    if (run_.kind == Run::Kind::flushed) flush();
    require(std::cmp_equal(size, run_.bytes) && has_stamp(arrived(), number_), "message {} is wrong", number_);
  }

  Part arrived() const { return target_.part(0, run_.bytes); }

  void flush() {
    const Part message = arrived();
    void* request = nullptr;
    ++calls_;
    require_success(comms_.receive->net.iflush(comms_.receive->raw, {&message, 1}, &request), "iflush");
    require(request != nullptr || type_ == BRAID_NCCL_PTR_HOST, "iflush did nothing for GPU memory");
    for (int pass = 0; request != nullptr && !test(request, nullptr); ++pass) give_way(pass);
  }

  void test_in_vain(size_t receive) {
    int size = 0;
    require(!test(unanswered_[receive], &size), "a receive was done before its send");
  }

  bool test(void* request, int* size) {
    int done = 0;
    ++calls_;
    require_success(comms_.send->net.test(request, &done, size), "test");
    return done != 0;
  }

  template <class Attempt>
  void* post(Attempt attempt) {
    for (int pass = 0;; give_way(++pass)) {
      ++calls_;
      if (void* request = attempt()) return request;
    }
  }

  const CommPair& comms_;
  Run run_;
  int type_;
  Pages source_pages_{run_.bytes};
  Pages target_pages_{run_.receive_bytes};
  TypedRegistration source_;
  TypedRegistration target_;
  Part message_ = source_.part(0, run_.bytes);
  Part room_ = target_.part(0, run_.receive_bytes);
  std::vector<void*> unanswered_;
  uint64_t number_ = 0;
  uint64_t calls_ = 0;
};

/// One device of all the null verbs library's NICs, unless the plugin has joined them itself.
int joined_device(Context& context) {
  if (std::getenv("NULL_VERBS_NICS") == nullptr || context.devices() == 1) return 0;
  std::vector<int> members(context.devices());
  std::iota(members.begin(), members.end(), 0);
  int device = 0;
  require_success(context.net.make_vdevice(&device, members), "makeVDevice");
  return device;
}

void drive(const char* path, uint64_t count, uint64_t idle_peers, const std::vector<Run>& runs) {
  const NullPlugin plugin(path);
  Context sending(*plugin.net);
  Context receiving(*plugin.net);
  const NullVerbs library;
  const int device = joined_device(sending);
  const bool gpu = (sending.properties(device).ptr_support & ~BRAID_NCCL_PTR_HOST) != 0;
  // Half come before the busy peer, which is then neither the first nor the last.
  std::deque<Context> idle;
  std::deque<CommPair> idle_comms;
  const auto add_idle_peers = [&](uint64_t total) {
    while (idle.size() < total)
      idle_comms.push_back(connect(idle.emplace_back(*plugin.net), device, receiving, device));
  };
  add_idle_peers(idle_peers / 2);
  std::deque<CommPair> comms;
  comms.push_back(connect(sending, device, receiving, device));
  add_idle_peers(idle_peers);

  if (std::getenv("MESSAGES_PAUSE") != nullptr) {
    print_to(stdout, "connected\n");
    std::fflush(stdout);
    std::getchar();
  }
  std::vector<std::string> results;
  results.reserve(runs.size());
  for (const Run& run : runs) {
    std::deque<Exchange> exchanges;
    for (size_t i = 0; i < (run.kind == Run::Kind::round ? kConnectionsInRound : 1); ++i) {
      if (i == comms.size()) comms.push_back(connect(sending, device, receiving, device));
      exchanges.emplace_back(comms[i], run, gpu ? BRAID_NCCL_PTR_CUDA : BRAID_NCCL_PTR_HOST);
    }
    results.push_back(exchanges.front().carry_out(count, library, exchanges));
  }
  print_to(stdout, "[{}]\n", fmt::join(results, ",\n "));
}

}  // namespace
}  // namespace braid::cli

int main(int argc, char** argv) {
  using namespace braid::cli;
  return run_driver([&] {
    const uint64_t count = argc > 4 ? std::strtoull(argv[2], nullptr, 10) : 0;
    if (count == 0) throw BadInput("usage: messages PLUGIN COUNT IDLE_PEERS KIND:BYTES:RECEIVE_BYTES...");
    drive(argv[1], count, std::strtoull(argv[3], nullptr, 10), std::vector<Run>(argv + 4, argv + argc));
  });
}
