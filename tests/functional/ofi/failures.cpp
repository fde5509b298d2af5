// Dead links, congestion, aborts and dead peers. A breach of a provider's rules ends the test.
#include <sys/wait.h>

#include <algorithm>

#include "cli/driver/children.h"
#include "functional/efa/traffic.h"
#include "functional/harness/bystanders.h"
#include "functional/ofi/host.h"

namespace braid::test {
namespace {

using fake::EndpointRecord;

constexpr const char* kFourNics = "a0;a1;b0;b1";

/// tests/functional/efa has the rest of these on the real provider, where no sanitizer can run.
constexpr std::array kSlingshots{kCxi, kCxiWrites};
constexpr std::array kAborting{kCxi, kCxiInSoftware, kCxiWrites, kEfaTagged, kEfaDirect};
constexpr std::array kUnfencedFabrics{kCxiWrites, kEfaWrites};

Variables impatient(const Fabric& fabric, const char* nics) {
  return on_fabric(fabric, nics, {{"BRAID_PATH_TIMEOUT", "500ms"}});
}

void fail_over(const Fabric& fabric, bool joined, const char* nic) {
  run_alone_with(impatient(fabric, kFourNics), [&] {
    Rank rank(joined ? "a0+a1,b0+b1" : "");
    Traffic traffic(rank, joined ? 1 : 2);
    fake::set_link(nic, fake::Link::down);
    traffic.run_until("the failure", [] { return count_warnings("is down") > 0; });
    traffic.lap();
    fake::set_link(nic, fake::Link::up);
    if (std::string_view(fabric.backend) == "cxi") {
      traffic.run_until("the return", [] { return count_warnings("is back") > 0; });
      traffic.run_until("the NIC to carry data", [goal = total(&EndpointRecord::payload, "a0") + kGpuBytes] {
        return total(&EndpointRecord::payload, "a0") > goal;
      });
    }
    // What had failed may land now.
    traffic.run_for(1s);
    traffic.drain();
  });
}

TEST_EACH(tagged_mover_fails_over_to_another_nic_or_a_standby, 4 * kTaggedFabrics.size()) {
  fail_over(kTaggedFabrics[_i / 4], _i % 2 == 0, _i % 4 < 2 ? "a0" : "b0");
}

TEST_EACH(write_mover_fails_over_on_efa_direct, 2) {
  fail_over(_i == 0 ? kEfaDirect : kEfaNewest, _i == 0, _i == 0 ? "a0" : "b0");
}

TEST_EACH(congestion_is_waited_out, kSlingshots.size()) {
  run_alone_with(impatient(kSlingshots[_i], "a;b"), [] {
    Rank rank("");
    Traffic traffic(rank);
    fake::set_link("a", fake::Link::silent);
    traffic.run_for(1500ms);
    fake::set_link("a", fake::Link::up);
    traffic.lap();
    traffic.drain();
  });
}

TEST_EACH(one_congested_nic_of_two_loses_nothing, kSlingshots.size()) {
  run_alone_with(impatient(kSlingshots[_i], kFourNics), [] {
    Rank rank("a0+a1,b0+b1");
    Traffic traffic(rank);
    fake::set_link("b1", fake::Link::silent);
    traffic.run_for(1500ms);
    fake::set_link("b1", fake::Link::up);
    traffic.lap();
    traffic.drain();
  });
}

TEST_EACH(lost_write_is_a_named_error_at_both_ends, kUnfencedFabrics.size()) {
  run_alone_with(impatient(kUnfencedFabrics[_i], kFourNics), [] {
    Rank rank("a0+a1,b0+b1");
    Traffic traffic(rank, 1, true);
    // A rail that has once looked slow gets a write only every few seconds, and a long silence would close it.
    const auto has_write = [] { return total(&EndpointRecord::unsent, "a1") > 0; };
    traffic.run_until("a write to lose", [&] {
      fake::set_link("a1", fake::Link::silent);
      traffic.run_until("a write", [&, end = read_clock() + 20ms] { return has_write() || read_clock() > end; });
      if (has_write()) return true;
      fake::set_link("a1", fake::Link::up);
      traffic.run_for(2ms);
      return false;
    });
    fake::set_link("a1", fake::Link::down);
    traffic.run_until("both errors",
                      [&] { return traffic.streams[2].error() != 0 && traffic.streams[3].error() != 0; });
    expect(traffic.streams[2].error() == BRAID_NCCL_REMOTE_ERROR, "the result is {}", traffic.streams[2].error());
    expect_warnings_with({"/a1", "/b1", "cannot fail over", "restart the job"});
  });
}

TEST_EACH(write_that_is_acknowledged_but_not_stored_is_an_error, kUnfencedFabrics.size()) {
  run_alone_with(impatient(kUnfencedFabrics[_i], kFourNics), [] {
    Rank rank("a0+a1,b0+b1");
    Traffic traffic(rank, 1, true);
    fake::set_link("b1", fake::Link::forgetful);
    const Stream& receives = traffic.streams[3];
    // Until nothing is in flight, as that would fail in its own right.
    for (uint64_t before = 0; std::exchange(before, receives.done()) != receives.done();) traffic.run_for(500ms);
    traffic.streams[0].limit = traffic.streams[0].posted();
    traffic.run_for(500ms);
    fake::set_link("b1", fake::Link::down);
    traffic.run_until("the error", [&] { return receives.error() != 0; });
    expect_warnings_with({"may not have stored"});
  });
}

TEST_EACH(abort_in_mid_write_harms_no_other_connection, 2 * kAborting.size()) {
  export_all(on_fabric(kAborting[_i / 2], "a"));
  run_pair([sender_aborts = _i % 2 == 0](const cli::Channel& peer, bool leads) {
    Rank rank("");
    Bystanders bystanders(rank.context, peer, leads);
    for (const bool reused : {false, true})
      bystanders.watch_abort(connect(rank.context, peer, leads), 4 << 20, leads == sender_aborts, reused);
    bystanders.finish();
  });
}

TEST_EACH(peer_that_exits_with_connections_open_is_an_error, 2 * kSlingshots.size()) {
  export_all(on_fabric(kSlingshots[_i / 2], "a"));
  run_pair([sender_exits = _i % 2 == 0](const cli::Channel& peer, bool leads) {
    Rank rank("");
    Stream stream(connect(rank.context, peer, leads), kGpuBytes);
    stream.may_fail = true;
    cli::poll_until("traffic", [&] { return stream.step() || stream.done() > 2; });
    if (leads == sender_exits) cli::vanish();
    cli::poll_until("the error", [&] { return stream.step(); });
    expect(stream.error() == BRAID_NCCL_REMOTE_ERROR, "the result is {}", stream.error());
  });
}

TEST_EACH(fork_during_traffic_harms_neither_process, kSlingshots.size()) {
  run_alone_with(on_fabric(kSlingshots[_i], "a;b"), [] {
    Rank rank("");
    Traffic traffic(rank);
    const pid_t child = ::fork();
    // A sanitizer's own exit handlers look for the threads that the fork left behind.
    if (child == 0) sanitized() ? std::_Exit(0) : std::exit(0);
    int status = -1;
    traffic.run_until("the child", [&] { return ::waitpid(child, &status, WNOHANG) == child; });
    expect(status == 0, "the child ended with status {}", status);
    traffic.lap();
    traffic.drain();
    expect_no_warning();
  });
}

}  // namespace
}  // namespace braid::test
