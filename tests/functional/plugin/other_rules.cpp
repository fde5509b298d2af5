// Ranks whose tuners would choose differently refuse each other.
#include "base/environment.h"
#include "core/session/handle.h"
#include "functional/harness/rank.h"
#include "functional/harness/stream.h"
#include "functional/host/helpers.h"

namespace braid::test {
namespace {

constexpr const char* kRules = "allreduce,0,65536,tree,ll,-1,-1,-1\n";

/// A null leaves it unset.
struct Tuned {
  const char* plugin;
  const char* rules;

  void apply(const Scratch& scratch, bool leads) const {
    for (const char* name : {"NCCL_TUNER_PLUGIN", "NCCL_TUNER_CONFIG_FILE", "NCCL_RUNTIME_CONNECT"}) unsetenv(name);
    if (plugin != nullptr) setenv("NCCL_TUNER_PLUGIN", plugin, 1);
    const std::string file = scratch.path(leads ? "first" : "second");
    if (rules != nullptr) setenv("NCCL_TUNER_CONFIG_FILE", file.c_str(), 1);
    if (rules != nullptr && *rules != '\0') std::ofstream(file) << rules;
  }
};

constexpr Tuned kUsual{"braid", kRules};
constexpr int kMissing = 1;
constexpr Tuned kOthers[] = {{"braid", "allreduce,0,65535,tree,ll,-1,-1,-1\n"},
                             {"braid", ""},
                             {"braid", nullptr},
                             {"none", kRules},
                             {nullptr, kRules}};

// In the last round neither has rules, and one has turned the built-in tuner off.
TEST_EACH(ranks_with_other_rules_both_fail_and_name_each_other, std::size(kOthers) + 1) {
  const Scratch scratch;
  run_pair([&](const cli::Channel& peer, bool leads) {
    if (_i < std::ssize(kOthers))
      (leads ? kUsual : kOthers[_i]).apply(scratch, leads);
    else
      setenv("BRAID_TUNE", leads ? "1" : "0", 1);
    Rank rank;
    const cli::Listener listener(rank.context, 0);
    cli::Handle handle = peer.swap(listener.handle);
    const std::string host = Handle::read(handle.data()).host.text();
    int result = 0;
    cli::poll_until("waiting for the refusal", [&] {
      void* comm = nullptr;
      void* device_handle = nullptr;
      result = leads
                   ? rank.net->connect(rank.context.raw, 0, &rank.context.config, handle.data(), &comm, &device_handle)
                   : rank.net->accept(listener.raw, &comm, &device_handle);
      return result != BRAID_NCCL_SUCCESS || comm != nullptr;
    });
    expect(result == BRAID_NCCL_INVALID_USAGE, "the result was {}", result);
    expect(leads || _i != kMissing || count_warnings("second: No such file") > 0, "the file's fault was not named");
    expect_warnings_with({"their tuner rules differ", formatted("/lo and {}", host)}, 1);
    peer.meet();
  });
}

TEST(ranks_with_the_same_rules_in_other_words_connect_early) {
  const Scratch scratch;
  run_pair([&](const cli::Channel& peer, bool leads) {
    (leads ? kUsual : Tuned{"/opt/librccl-tuner-braid.so", "# ours\r\nAllReduce;*;64K;Tree;LL;*;*;*"})
        .apply(scratch, leads);
    Rank rank;
    finish(Stream(connect(rank.context, peer, leads), 100, 2));
    expect(variable("NCCL_RUNTIME_CONNECT") == "0", "NCCL was left to connect late");
    peer.meet();
    expect_no_warning();
  });
}

}  // namespace
}  // namespace braid::test
