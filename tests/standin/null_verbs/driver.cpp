// Usage: small-messages PLUGIN COUNT [IDLE_PEERS]
//
// Sends COUNT small messages, one at a time, between two communicators, and then a few after long silences. The
// receiving one has the idle peers too. Prints as JSON what each message took on average, with work requests if
// NCCL_IBVERBS_LIB names the null verbs library. With SMALL_MESSAGES_PAUSE it first says "connected", and waits for a
// key, so that a profiler can leave out the set-up.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <thread>
#include <utility>

#include "cli/driver/comm.h"
#include "cli/driver/outcome.h"
#include "cli/driver/plugin.h"
#include "cli/driver/plugin_log.h"
#include "standin/null_verbs/counts.h"

namespace braid::cli {
namespace {

constexpr size_t kMessageBytes = 64;
/// NCCL posts a whole slot of its ring, whatever will be sent.
constexpr size_t kReceiveBytes = 512 << 10;
/// Enough for every ring to wrap, and for the two ends to settle on how they use grants.
constexpr uint64_t kWarmUpMessages = 1024;
constexpr uint64_t kSilences = 10;
/// Long enough for both ends to take the other for idle.
constexpr std::chrono::milliseconds kSilence(150);

class Exchange {
 public:
  explicit Exchange(const CommPair& comms)
      : comms_(comms), source_(*comms.send, kMessageBytes), target_(*comms.receive, kReceiveBytes) {}

  /// Returns how many calls it made. bench/instructions.py counts from inside this function, which it knows by name.
  [[gnu::noinline]] uint64_t measure(uint64_t messages) {
    calls_ = 0;
    repeat(messages);
    return calls_;
  }

  /// The same, with each message after a silence.
  [[gnu::noinline]] uint64_t measure_after_silence() {
    calls_ = 0;
    for (uint64_t i = 0; i < kSilences; ++i) {
      std::this_thread::sleep_for(kSilence);
      exchange();
    }
    return calls_;
  }

  void repeat(uint64_t messages) {
    for (uint64_t i = 0; i < messages; ++i) exchange();
  }

 private:
  static uint64_t& last_word(const Buffer& buffer) {
    return *reinterpret_cast<uint64_t*>(&buffer.bytes()[kMessageBytes - sizeof(uint64_t)]);
  }

  void exchange() {
    const Part out = source_.registration.part(source_.bytes());
    const Part in = target_.registration.part(target_.bytes());
    const uint64_t number = ++last_word(source_);
    void* receive = nullptr;
    void* send = nullptr;
    while (!(receive = comms_.receive->irecv({&in, 1}))) give_way();
    while (!(send = comms_.send->isend(out))) give_way();
    calls_ += 2;

    int size = 0;
    bool sent = false;
    bool received = false;
    for (int pass = 0; !sent || !received; ++pass) {
      if (pass > 2) sched_yield();
      calls_ += (sent ? 0 : 1) + (received ? 0 : 1);
      sent = sent || comms_.send->test(send, {});
      received = received || comms_.receive->test(receive, {&size, 1});
    }
    require(size == kMessageBytes && last_word(target_) == number, "message {} is wrong", number);
  }

  // To braid's own thread, which has the lock.
  void give_way() {
    ++calls_;
    sched_yield();
  }

  const CommPair& comms_;
  Buffer source_;
  Buffer target_;
  uint64_t calls_ = 0;
};

null_verbs::Counts& counts_of_library() {
  const char* name = std::getenv("NCCL_IBVERBS_LIB");
  static null_verbs::Counts none;
  if (name == nullptr) return none;
  void* library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
  void* function = library != nullptr ? dlsym(library, "null_verbs_counts") : nullptr;
  require(function != nullptr, "the plugin has not loaded the null verbs library; name it in NCCL_IBVERBS_LIB");
  return *reinterpret_cast<decltype(&null_verbs_counts)>(function)();
}

void run(const char* path, uint64_t messages, uint64_t idle_peers) {
  set_up_plugin_log(path, Shown::warnings, false);
  const Plugin plugin(path);
  const std::unique_ptr<Net> net = plugin.net(kNewestAbi);
  Context sending(*net);
  Context receiving(*net);
  null_verbs::Counts& counts = counts_of_library();
  const auto connect = [](Context& from, Context& to) {
    Listener listener(to, 0);
    Dialer dialer(from, 0, listener.handle);
    return establish(dialer, listener);
  };
  // Half come before the busy peer, which is then neither the first nor the last.
  std::deque<Context> idle;
  std::deque<CommPair> idle_comms;
  const auto add_idle_peers = [&](uint64_t count) {
    while (idle.size() < count) idle_comms.push_back(connect(idle.emplace_back(*net), receiving));
  };
  add_idle_peers(idle_peers / 2);
  const CommPair comms = connect(sending, receiving);
  add_idle_peers(idle_peers);

  if (std::getenv("SMALL_MESSAGES_PAUSE") != nullptr) {
    fmt::print("connected\n");
    std::fflush(stdout);
    std::getchar();
  }
  Exchange exchange(comms);
  exchange.repeat(kWarmUpMessages);
  counts = {};
  const uint64_t calls = exchange.measure(messages);
  const null_verbs::Counts busy = std::exchange(counts, {});
  const uint64_t late_calls = exchange.measure_after_silence();
  const auto each = [&](uint64_t total) { return static_cast<double>(total) / static_cast<double>(messages); };
  fmt::print(R"({{"gpu": {}, "calls": {}, "send_requests": {}, "send_doorbells": {}, "receive_requests": {}, )"
             R"("receive_doorbells": {}, "polls": {}, "silences": {}, "calls_after_silence": {}}})"
             "\n",
             (sending.properties(0).ptr_support & ~BRAID_NCCL_PTR_HOST) != 0, each(calls), each(busy.send_requests),
             each(busy.send_doorbells), each(busy.receive_requests), each(busy.receive_doorbells), each(busy.polls),
             kSilences, static_cast<double>(late_calls) / kSilences);
}

}  // namespace
}  // namespace braid::cli

int main(int argc, char** argv) {
  const uint64_t messages = argc == 3 || argc == 4 ? std::strtoull(argv[2], nullptr, 10) : 0;
  try {
    if (messages == 0) throw braid::cli::BadInput("usage: small-messages PLUGIN COUNT [IDLE_PEERS]");
    braid::cli::run(argv[1], messages, argc == 4 ? std::strtoull(argv[3], nullptr, 10) : 0);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return braid::cli::kExitBadInput;
  }
}
