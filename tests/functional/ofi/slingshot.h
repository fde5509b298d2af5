// What must hold on Slingshot. This folder runs it on the stand-in provider, and ../cxi on the real one.
#pragma once

#include <rdma/fabric.h>

#include <thread>

#include "cli/driver/children.h"
#include "functional/efa/traffic.h"

namespace braid::test {

/// As MPI does, before the plugin is loaded.
inline void start_libfabric() {
  fi_info* info = nullptr;
  fi_getinfo(FI_VERSION(1, 15), nullptr, nullptr, FI_PROV_ATTR_ONLY, nullptr, &info);
  fi_freeinfo(info);
}

/// As with GPU memory, no message is copied into a frame.
inline void send_all_as_chunks() { ::setenv("BRAID_EAGER_SIZE", "0", 1); }

/// The receiver aborts while the NIC has yet to pull messages that have been matched, and gets to do so after `stall`.
inline void abort_under_stalled_pulls(const std::function<void(bool)>& stall_pulls, Duration stall) {
  Rank rank("");
  Traffic traffic(rank);
  const Link victim(rank.context);
  Stream sends(victim.out, kGpuBytes);
  Stream receives(victim.in, kGpuBytes);
  sends.may_fail = true;
  stall_pulls(true);
  traffic.run_until("the match", [&, end = read_clock() + 300ms] {
    receives.step();
    sends.step();
    return read_clock() > end;
  });
  expect(receives.done() == 0, "the pulls were not stalled, so this proves nothing");
  std::jthread network([&] {
    std::this_thread::sleep_for(stall);
    stall_pulls(false);
  });
  const cli::Bytes memory = receives.deregister();
  cli::poison(memory);
  network.join();
  traffic.lap();
  traffic.drain();
  expect(!cli::first_written(memory), "memory was written after its deregMr");
}

/// Each abort takes back the receives of the other connections too, while their short messages are on the way.
inline void abort_beside_traffic(int aborts) {
  Rank rank("");
  Traffic traffic(rank);
  for (; aborts > 0; --aborts) {
    const Link victim(rank.context);
    Stream receives(victim.in, kGpuBytes);
    receives.step();
    traffic.lap();
  }
  traffic.lap();
  traffic.drain();
}

/// Where the NIC is out of entries, a new endpoint moves to software matching. That takes several polls, and an idle
/// communicator makes one every 40 ms.
inline void close_young_communicators() {
  const Rank rank("");
  for (Duration age{}; age < 200ms; age += 30ms) {
    cli::Context context(*rank.net);
    const cli::Listener listener(context, 0);
    std::this_thread::sleep_for(age);
  }
}

/// The sender's process ends as soon as its last send is done, and closes nothing.
inline void end_after_sending(size_t size) {
  run_pair([size](const cli::Channel& peer, bool leads) {
    Rank rank("");
    Stream stream(connect(rank.context, peer, leads), size, 2 * Stream::kDepth);
    finish(stream);
    if (leads) cli::vanish();
  });
}

}  // namespace braid::test
