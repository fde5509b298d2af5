// Rails are found and replaced whatever is around the plugin: odd cabling, forks, and memory that is mapped again.
#include <malloc.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "functional/failover/harness/testbed.h"
#include "suite.h"

namespace braid::test {
namespace {

constexpr Load kMixed;

void expect_paired(const Setup& setup, std::initializer_list<int> rails) {
  Testbed bed(setup);
  bed.start(kMixed);
  for (const int rail : rails) bed.await_share(kMixed, rail, 0.6 / static_cast<double>(rails.size()));
  bed.drain();
  bed.expect_no_failover();
  bed.dismiss();
}

TEST(nics_are_paired_by_what_they_reach) {
  Trials trials;
  trials.add(0, "crossed cables", [] { expect_paired({.crossed = true}, {0, 1}); });
  trials.add(1, "listed in another order", [] { expect_paired({.west_nics = "rail1+rail0"}, {0, 1}); });
  trials.add(2, "three and two", [] {
    expect_paired({.rails = 3, .nics = "rail0+rail1+rail2", .west_nics = "rail2+rail1"}, {1, 2});
  });
  trials.add(3, "one and three",
             [] { expect_paired({.rails = 3, .nics = "rail2", .west_nics = "rail0+rail1+rail2"}, {2}); });
  trials.add(0, "only standbys reach", [] { expect_paired({.crossed = true, .nics = "rail0,rail1"}, {}); });
  trials.run(5);
}

void connect_in_vain(Job& job) {
  cli::Context& context = job.context();
  if (job.side == kWest) {
    const cli::Listener listener(context, 0);
    job.peer.send(listener.handle);
    job.peer.meet();
    return;
  }
  auto handle = job.peer.receive<cli::Handle>();
  void* comm = nullptr;
  void* device_handle = nullptr;
  while (context.net.connect(context.raw, 0, &context.config, handle.data(), &comm, &device_handle) == 0) {
    expect(comm == nullptr, "NICs on isolated subnets were connected");
    std::this_thread::sleep_for(2ms);
  }
  job.peer.meet();
}

TEST(error_for_nics_that_cannot_reach_each_other_names_both_addresses) {
  Trials trials;
  trials.add(0, "", [] {
    Testbed bed({.nics = "rail0", .west_nics = "rail1", .peer_timeout = 2s});
    for (const int rail : {0, 1}) bed.wiring.cut(rail, Cut::loses_all);
    bed.on_both([](Job& job) { connect_in_vain(job); });
    const auto names_ours = [](const std::string& line) {
      return line.find(Wiring::address(kEast, 0)) != std::string::npos;
    };
    expect(std::ranges::any_of(bed.host(kEast).warnings_with(Wiring::address(kWest, 1)), names_ours),
           "no warning names both addresses");
    bed.dismiss();
  });
  trials.run(1);
}

void fork_child_that_exits(Job& /*job*/) {
  const pid_t child = fork();
  // A sanitizer's own exit handlers look for the threads that the fork left behind.
  if (child == 0 && sanitized()) std::_Exit(0);
  if (child == 0) std::exit(0);
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0, "a forked child ended with status {}", status);
}

/// Like a data loader, it keeps a copy of every socket open, so that closing one in the parent ends nothing.
void fork_child_that_stays(Job& /*job*/) {
  if (fork() != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (;;) pause();
}

TEST(fork_harms_neither_traffic_nor_failover) {
  Trials trials;
  trials.add_in_each_mode("", [] {
    Testbed bed({.path_timeout = 500ms});
    bed.start(kMixed);
    for (int child = 0; child < 3; ++child) {
      bed.on_both([](Job& job) { fork_child_that_exits(job); });
      bed.await_traffic();
    }
    bed.expect_no_failover();
    bed.on_both([](Job& job) { fork_child_that_stays(job); });
    bed.wiring.cut(0, Cut::loses_all);
    bed.pass_time(1s);
    bed.await_traffic();
    // What was held up in the dead paths' sockets arrives now.
    bed.wiring.repair(0, Cut::loses_all);
    bed.await_share(kMixed, 0, 0.3);
    bed.finish();
  });
  trials.run(4);
}

/// Connections to each of the west's ports that say nothing, like those whose first bytes a cut has held up.
std::vector<Descriptor> call_in_silence(const Wiring& wiring) {
  std::vector<Descriptor> calls;
  const std::vector<Wiring::Socket> sockets = wiring.sockets(kWest);
  wiring.enter(kEast);
  for (const auto [ip, port, remote_port] : sockets) {
    if (remote_port != 0) continue;
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {ip}};
    const int call = calls.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
    expect(::connect(call, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "a port refused a call");
  }
  return calls;
}

TEST(caller_that_says_nothing_does_not_disturb_a_failover) {
  Trials trials;
  trials.add_in_each_mode("", [] {
    mallopt(M_PERTURB, 0x5A);
    Testbed bed({.path_timeout = 500ms});
    bed.start(kMixed);
    std::vector<Descriptor> calls = call_in_silence(bed.wiring);
    bed.wiring.cut(0, Cut::loses_all);
    bed.pass_time(1s);
    bed.await_traffic();
    calls.clear();
    bed.pass_time(200ms);
    bed.finish();
  });
  trials.run(4);
}

// A sender does that when it closes a path between connecting and its next poll.
TEST(caller_that_hangs_up_before_its_request_leaves_no_descriptor) {
  const auto trial = [] {
    Testbed bed({});
    const auto close = [&] {
      bed.drain();
      bed.on_both([](Job& job) { job.close(); });
    };
    // Small messages, so that no path for chunks has had its own caller.
    constexpr Load kLight{.sizes = {kSmall}};
    bed.start(kLight);
    close();
    const std::array closed = bed.footprints();
    bed.start(kLight);
    for (int round = 0; round < 10; ++round) {
      call_in_silence(bed.wiring);
      bed.await_traffic();
    }
    close();
    bed.await_footprints("the callers' sockets to be closed", closed);
    bed.dismiss();
  };
  Trials trials;
  for (const int write_mode : {0, 2}) trials.add(write_mode, "", trial);
  trials.run(2);
}

void send_from_fresh_pages(Job& job, uint64_t first_seed) {
  const End end = connect(job.context(), job.peer, job.side == kEast);
  const cli::Pages pages(kLarge);
  const cli::Bytes bytes = pages.bytes();
  for (uint64_t seed = first_seed; seed < first_seed + 10; ++seed) {
    // Unmaps and maps in one step, so that no other thread can take the address in between.
    expect(mmap(bytes.data(), bytes.size(), PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
               bytes.data(),
           "cannot map the pages again");
    const cli::Registration registration(*end.comm, bytes);
    const cli::Part part = registration.part(bytes);
    if (end.sends) cli::fill_pattern(bytes, seed);
    void* request = nullptr;
    while (request == nullptr || !end.comm->test(request, {})) {
      if (request == nullptr) request = end.sends ? end.comm->isend(part) : end.comm->irecv({&part, 1});
      std::this_thread::sleep_for(1ms);
    }
    expect(!cli::first_wrong(bytes, seed), "pages that were mapped again have the wrong bytes");
  }
  job.peer.meet();
}

TEST(memory_mapped_again_at_one_address_moves_its_new_bytes_on_nic_and_standby) {
  Trials trials;
  trials.add_in_each_mode("", [] {
    Testbed bed({.nics = "rail0,rail1", .path_timeout = 500ms});
    bed.on_both([](Job& job) { send_from_fresh_pages(job, 0); });
    bed.wiring.cut(0, Cut::loses_all);
    bed.on_both([](Job& job) { send_from_fresh_pages(job, 100); });
    bed.dismiss();
  });
  trials.run(4);
}

}  // namespace
}  // namespace braid::test
