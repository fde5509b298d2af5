// NICs that die, hang and come back. One that hangs does so for good, so a call that waits for it fails the test.
#include <cstdlib>

#include "functional/efa/device.h"
#include "functional/efa/traffic.h"
#include "ofi/redial.h"

namespace braid::test {
namespace {

constexpr const char* kTwoDevices = "efa_0+efa_1,efa_2+efa_3";
constexpr uint32_t kSendersNic = 0;
constexpr uint32_t kReceiversNic = 2;
/// It then stops in the midst of a message.
constexpr uint32_t kLastPackets = 21;

void use_impatient_device(const char* generation) {
  use_device(generation, {{"BRAID_PATH_TIMEOUT", "500ms"}, {"BRAID_PEER_TIMEOUT", "5s"}});
}

/// On the fabric `efa`, writes have no fence.
void use_unfenced_writes(const char* generation) {
  use_impatient_device(generation);
  ::setenv("BRAID_EFA_FABRIC", "efa", 1);
}

/// With long messages too, which take the provider several steps.
struct HeavyTraffic : Traffic {
  explicit HeavyTraffic(Rank& rank, bool may_fail = false) : Traffic(rank, 1, may_fail) {
    const Link link(rank.context);
    streams.emplace_back(link.out, kReadBytes).may_fail = may_fail;
    streams.emplace_back(link.in, kReadBytes).may_fail = may_fail;
    lap();
  }

  bool has_failed() const { return std::ranges::any_of(streams, &Stream::error); }
};

void fail_over_and_return(const char* generation, uint32_t nic, Health health, const char* nics) {
  use_impatient_device(generation);
  // A busy machine must not turn the failover into an error.
  ::setenv("BRAID_PEER_TIMEOUT", "30s", 1);
  run_alone([&] {
    Rank rank(nics);
    HeavyTraffic traffic(rank);
    set_health(nic, health, kLastPackets);
    traffic.run_until("the failure", [] { return count_warnings("is down") > 0; });
    traffic.lap();
    // What the NIC still held may land now.
    set_health(nic, Health::up);
    traffic.run_for(300ms);
    traffic.drain();
  });
}

TEST_EACH(tagged_mover_fails_over_from_a_nic_that_dies, 2 * kTaggedGenerations.size()) {
  fail_over_and_return(kTaggedGenerations[_i / 2], _i % 2 == 0 ? kSendersNic : kReceiversNic, Health::dead,
                       kTwoDevices);
}

// The provider acknowledges a message after its receive is done, and keeps the receive's record if that fails.
TEST_EACH(nic_that_dies_just_after_a_receive_leaves_the_end_safe, 2) {
  use_impatient_device("none");
  ::setenv("BRAID_PEER_TIMEOUT", "30s", 1);
  run_alone([&] {
    Rank rank("efa_0,efa_2,efa_1,efa_3");
    const Link link(rank.context);
    link.move(100, 2);
    // The grant and the message pass, and perhaps a probe.
    set_health(kReceiversNic, Health::dead, 2 + _i);
    Stream out(link.out, 100, 1);
    Stream in(link.in, 100, 1);
    run_until(out, in, "the NIC to give up", [end = read_clock() + 1300ms] { return read_clock() >= end; });
    set_health(kReceiversNic, Health::up);
    finish(out, in);
  });
}

TEST(tagged_mover_fails_over_from_a_nic_that_hangs_to_a_standby) {
  fail_over_and_return("none", kSendersNic, Health::hung, "efa_0,efa_2,efa_1,efa_3");
}

// Some releases cannot end a read that the NIC holds, and then a failover could not be proved.
TEST(read_on_a_nic_that_hangs_ends_in_a_failover_or_an_error) {
  use_impatient_device("read");
  run_alone([] {
    Rank rank(kTwoDevices);
    HeavyTraffic traffic(rank, true);
    set_health(kReceiversNic, Health::hung, kLastPackets);
    traffic.run_until("the failure", [] { return count_warnings("is down") > 0; });
    traffic.lap();
    report(traffic.has_failed() ? "an error" : "a failover");
    if (traffic.has_failed()) expect_warnings_with({"no answer for", "efa_2"});
    set_health(kReceiversNic, Health::up);
    traffic.run_for(300ms);
    traffic.lap();
  });
}

// Each device is one NIC, so that a write is sure to be on it.
TEST_EACH(lost_write_with_no_fence_is_an_error_that_names_the_nic, 2) {
  use_unfenced_writes(kWritingGenerations[_i]);
  run_alone([&] {
    Rank rank("efa_0,efa_2");
    HeavyTraffic traffic(rank, true);
    set_health(kSendersNic, _i == 0 ? Health::hung : Health::dead, kLastPackets);
    traffic.run_until("all errors", [&] { return std::ranges::all_of(traffic.streams, &Stream::error); });
    expect(traffic.streams.back().error() == BRAID_NCCL_REMOTE_ERROR, "the result is {}",
           traffic.streams.back().error());
    expect_warnings_with({"efa_0", "efa_2", "check"});
  });
}

TEST(write_mover_with_no_fence_does_not_claim_that_traffic_has_moved) {
  use_unfenced_writes("unsolicited");
  run_alone([] {
    Rank rank(kTwoDevices);
    HeavyTraffic traffic(rank, true);
    set_health(kSendersNic, Health::hung, kLastPackets);
    traffic.run_until("the failure", [] { return count_warnings("is down") > 0; });
    expect(count_warnings("traffic moved") == 0, "the log claims a failover");
    expect_warnings_with({"is down", "cannot fail over", "later ones take"});
  });
}

TEST_EACH(abort_and_close_return_although_the_nic_hangs, kGenerations.size()) {
  use_device(kGenerations[_i], {{"BRAID_PATH_TIMEOUT", "1s"}});
  run_alone([] {
    Rank rank("efa_0,efa_2,efa_1,efa_3");
    {
      cli::Context context(*rank.net);
      const Link link(context);
      Stream sends(link.out, kReadBytes);
      Stream receives(link.in, kReadBytes);
      cli::poll_until("traffic", [&] { return sends.step() || receives.step() || receives.done() > 2; });
      set_health(kReceiversNic, Health::hung, kLastPackets);
      for (const Time end = read_clock() + 100ms; read_clock() < end; receives.step()) sends.step();
    }
    Link(rank.context, 2, 3).move(kReadBytes, 2);
    // The buffers are unmapped, so any late use of them would end the process.
    set_health(kReceiversNic, Health::up);
    Link(rank.context).move(kReadBytes, 2);
  });
}

TEST(a_year_of_attempts_on_a_stuck_path_does_not_fill_the_peers_window) {
  constexpr int kWindow = 16384;
  constexpr int64_t kFramesOfAttempt = 2;
  constexpr auto kPeriod = 2s;
  ofi::Redial redial;
  const auto allowed_in = [&](std::chrono::seconds time) {
    int allowed = 0;
    for (; time > 0s; time -= kPeriod) allowed += redial.allow() ? 1 : 0;
    return allowed;
  };
  ck_assert_int_lt(kFramesOfAttempt * allowed_in(std::chrono::days(365)), kWindow);
  ck_assert_int_gt(allowed_in(std::chrono::days(1)), 0);
  redial.on_success();
  ck_assert_int_eq(allowed_in(1min), 1min / kPeriod);
}

TEST_EACH(congestion_is_waited_out, kGenerations.size()) {
  use_device(kGenerations[_i], {{"BRAID_PATH_TIMEOUT", "300ms"}});
  run_alone([] {
    Rank rank(kTwoDevices);
    HeavyTraffic traffic(rank);
    set_health(kReceiversNic, Health::hung, kLastPackets);
    traffic.run_for(1s);
    set_health(kReceiversNic, Health::up);
    traffic.lap();
    traffic.drain();
  });
}

}  // namespace
}  // namespace braid::test
