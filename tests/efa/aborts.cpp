// Ranks that abort, close, exit and fork, on healthy NICs.
#include <sys/wait.h>

#include <thread>

#include "cli/children.h"
#include "efa/device.h"
#include "efa/traffic.h"
#include "functional/harness/bystanders.h"

namespace braid::test {
namespace {

TEST_EACH(abort_in_mid_write_harms_no_other_connection, 2 * kGenerations.size()) {
  use_device(kGenerations[_i / 2]);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank("efa_0");
    Bystanders bystanders(rank.context, peer, leads);
    const bool aborts = leads == (_i % 2 == 0);
    bystanders.watch_abort(connect(rank.context, peer, leads), kReadBytes, aborts, true);
    bystanders.finish();
  });
}

TEST_EACH(peer_that_exits_in_mid_write_is_an_error, 2 * kGenerations.size()) {
  use_device(kGenerations[_i / 2], {{"BRAID_PATH_TIMEOUT", "2s"}});
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank("efa_0");
    Stream stream(connect(rank.context, peer, leads), kReadBytes);
    stream.may_fail = true;
    while (!stream.step() && stream.done() < 3) std::this_thread::yield();
    if (leads == (_i % 2 == 0)) cli::conclude({});
    finish(stream);
    expect(stream.error() == BRAID_NCCL_REMOTE_ERROR, "the result is {}", stream.error());
  });
}

// A small message may be reported sent while the NIC still holds it up.
TEST_EACH(message_reported_sent_arrives_although_its_sender_closes_at_once, kGenerations.size()) {
  constexpr uint64_t kMessages = 6;
  use_device(kGenerations[_i]);
  run_pair([&](const cli::Channel& peer, bool leads) {
    std::jthread recovery;
    {
      Rank rank(leads ? "efa_0" : "efa_1");
      Stream stream(connect(rank.context, peer, leads), 100, kMessages);
      stream.limit = 1;
      finish(stream);
      stream.limit = kMessages;
      if (leads) {
        set_health(0, Health::hung);
        recovery = std::jthread([] {
          std::this_thread::sleep_for(1500ms);
          set_health(0, Health::up);
        });
      }
      finish(stream);
    }
    expect_no_warning();
  });
}

TEST_EACH(fork_during_traffic_harms_neither_process, 2) {
  use_device(_i == 0 ? "read" : "unsolicited");
  run_alone([] {
    Rank rank("efa_0,efa_1");
    Traffic traffic(rank);
    const pid_t child = ::fork();
    if (child == 0) std::exit(0);
    traffic.lap();
    int status = -1;
    expect(::waitpid(child, &status, 0) == child && status == 0, "the child ended with status {}", status);
    traffic.lap();
    traffic.drain();
  });
}

}  // namespace
}  // namespace braid::test
