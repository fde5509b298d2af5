// Usage: small-messages PLUGIN COUNT
//
// Sends COUNT small messages, one at a time, between two communicators over the null verbs library, which
// NCCL_IBVERBS_LIB must name. Prints as JSON what each message took on average.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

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
  void* library = name != nullptr ? dlopen(name, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  void* function = library != nullptr ? dlsym(library, "null_verbs_counts") : nullptr;
  require(function != nullptr, "the plugin has not loaded the null verbs library; name it in NCCL_IBVERBS_LIB");
  return *reinterpret_cast<decltype(&null_verbs_counts)>(function)();
}

void run(const char* path, uint64_t messages) {
  set_up_plugin_log(path, Shown::warnings, false);
  const Plugin plugin(path);
  const std::unique_ptr<Net> net = plugin.net(kNewestAbi);
  Context sending(*net);
  Context receiving(*net);
  null_verbs::Counts& counts = counts_of_library();
  Listener listener(receiving, 0);
  Dialer dialer(sending, 0, listener.handle);
  const CommPair comms = establish(dialer, listener);

  Exchange exchange(comms);
  exchange.repeat(kWarmUpMessages);
  counts = {};
  const uint64_t calls = exchange.measure(messages);
  const auto each = [&](uint64_t total) { return static_cast<double>(total) / static_cast<double>(messages); };
  fmt::print(R"({{"gpu": {}, "calls": {}, "send_requests": {}, "send_doorbells": {}, "receive_requests": {}, )"
             R"("receive_doorbells": {}}})"
             "\n",
             (sending.properties(0).ptr_support & ~BRAID_NCCL_PTR_HOST) != 0, each(calls), each(counts.send_requests),
             each(counts.send_doorbells), each(counts.receive_requests), each(counts.receive_doorbells));
}

}  // namespace
}  // namespace braid::cli

int main(int argc, char** argv) {
  const uint64_t messages = argc == 3 ? std::strtoull(argv[2], nullptr, 10) : 0;
  try {
    if (messages == 0) throw braid::cli::BadInput("usage: small-messages PLUGIN COUNT");
    braid::cli::run(argv[1], messages);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return braid::cli::kExitBadInput;
  }
}
