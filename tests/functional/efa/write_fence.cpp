// The fence of the write mover on efa-direct. Each device of the one process is a peer of the others.
#include <atomic>
#include <cstdio>
#include <utility>

#include "functional/efa/device.h"
#include "functional/efa/traffic.h"

namespace braid::test {
namespace {

constexpr const char* kSingleNics = "efa_0,efa_2,efa_1,efa_3";
constexpr uint32_t kSendersNic = 0;
constexpr uint32_t kReceiversNic = 2;
/// Fewer than the first message has.
constexpr uint32_t kLastPackets = 5;

/// Returns false if this libfabric has no writes on that fabric for such a NIC.
bool use_direct(const char* generation, const char* path_timeout) {
  use_device(generation, {{"EFA_DEVICE_NICS", "6"}, {"BRAID_PATH_TIMEOUT", path_timeout}});
  auto* version = reinterpret_cast<uint32_t (*)()>(::dlsym(::dlopen("libfabric.so.1", RTLD_NOW), "fi_version"));
  const uint32_t first_minor = std::string_view(generation) == "write" ? 4 : 1;
  const bool writes = version() >= (2 << 16 | first_minor);
  if (!writes) std::fputs("SKIP: efa-direct has writes from libfabric 2.1, and on older NICs from 2.4\n", stderr);
  return writes;
}

size_t late_writes() { return device_control<efa_device::LateWrites>(efa_device::kLateWrites)(); }

void before_destroy(void (*call)(uint32_t nic)) {
  device_control<efa_device::BeforeDestroy>(efa_device::kBeforeDestroy)(call);
}

std::atomic<size_t> fences = 0;

void count_fences() {
  before_destroy([](uint32_t nic) { fences += nic == kReceiversNic ? 1 : 0; });
}

/// A connection to device 1 whose sender has the grants for some messages, and has yet to post them.
struct Granted {
  Granted(Rank& rank, int from)
      : link(rank.context, from, 1), sends(link.out, kReadBytes), receives(link.in, kReadBytes) {
    sends.limit = receives.limit = 1;
    finish(sends, receives);
    sends.limit = receives.limit = 4;
    cli::poll_until("posting", [&] { return receives.step(), receives.posted() == receives.limit; });
    // It follows the grants in the stream of notes.
    Link(rank.context, 1, from).move(100, 1);
  }

  Link link;
  Stream sends;
  Stream receives;
};

/// Both ways between each two of three devices, with two NICs each.
struct AllToAll : Traffic {
  static constexpr const char* kNics = "efa_0+efa_1,efa_2+efa_3,efa_4+efa_5";

  explicit AllToAll(Rank& rank) : Traffic(rank) {
    for (const auto& [from, to] : {std::pair{1, 0}, {0, 2}, {2, 0}, {1, 2}, {2, 1}}) {
      const Link link(rank.context, from, to);
      const size_t size = 600'000 + 8 * streams.size();
      streams.emplace_back(link.out, size);
      streams.emplace_back(link.in, size);
    }
    lap();
  }

  /// It never ends if fences cause each other.
  void run_until_fences_end() {
    for (int quiet_laps = 0, laps = 0; quiet_laps < 3; ++laps) {
      expect(laps < 100, "the fences go on");
      const size_t before = fences;
      lap();
      quiet_laps = fences == before ? quiet_laps + 1 : 0;
    }
  }
};

TEST_EACH(write_mover_fails_over_and_returns_among_other_peers, 2) {
  if (!use_direct(kWritingGenerations[_i], "500ms")) return;
  run_alone([&] {
    Rank rank(AllToAll::kNics);
    AllToAll traffic(rank);
    count_fences();
    set_health(kReceiversNic, _i == 0 ? Health::dead : Health::hung, kLastPackets);
    traffic.run_until("the failure", [] { return count_warnings("traffic moved") > 0; });
    traffic.run_until_fences_end();
    set_health(kReceiversNic, Health::up);
    traffic.run_until("the return", [] { return count_warnings("is back") > 0 && late_writes() == 0; });
    traffic.run_until_fences_end();
    traffic.drain();
  });
}

TEST_EACH(late_write_after_the_fence_leaves_a_reused_buffer_alone, 2) {
  if (!use_direct(kWritingGenerations[_i], "500ms")) return;
  run_alone([&] {
    Rank rank(kSingleNics);
    Granted stream(rank, 0);
    const uint32_t nic = _i == 0 ? kReceiversNic : kSendersNic;
    set_health(nic, _i == 0 ? Health::hung : Health::dead, kLastPackets);
    finish(stream.sends, stream.receives);
    expect(late_writes() > 0, "the network holds no write");
    set_health(nic, Health::up);
    cli::poll_until("the late writes", [] { return late_writes() == 0; });
    // A stream clears each message that it has checked.
    expect(std::ranges::all_of(stream.receives.deregister(), [](std::byte each) { return each == std::byte{0}; }),
           "a late write has landed");
  });
}

TEST(nic_that_keeps_its_queue_pair_is_an_error_and_no_failover) {
  if (!use_direct("unsolicited", "500ms")) return;
  run_alone([] {
    Rank rank(kSingleNics);
    Granted stream(rank, 0);
    stream.sends.may_fail = stream.receives.may_fail = true;
    const cli::Comm& in = *stream.link.in.comm;
    const cli::Buffer last(in, kReadBytes);
    const cli::Part room = last.registration.part(last.bytes());
    cli::poll_until("posting", [&] { return in.irecv({&room, 1}) != nullptr; });
    set_health(kReceiversNic, Health::deaf, kLastPackets);
    finish(stream.sends, stream.receives);
    expect(stream.receives.error() == BRAID_NCCL_REMOTE_ERROR, "the result is {}", stream.receives.error());
    expect_warnings_with({"cannot show that it has stopped writing", "efa_2"});
    expect(in.net.dereg_mr(in.raw, room.mhandle) == BRAID_NCCL_SYSTEM_ERROR, "deregMr gave the memory back");
    // The other regions cannot be given back either.
    cli::conclude({});
  });
}

TEST_EACH(write_whose_completion_an_abort_drops_is_not_lost, 2) {
  if (!use_direct(kWritingGenerations[_i], "60s")) return;
  run_alone([] {
    Rank rank(kSingleNics);
    Granted aborted(rank, 0);
    Granted bystander(rank, 2);
    // These complete, and their sources are used again, after the receiver has last looked at its queue.
    static Stream* sends = nullptr;
    sends = &bystander.sends;
    before_destroy([](uint32_t /*nic*/) {
      before_destroy(nullptr);
      finish(*sends);
    });
    aborted.receives.deregister();
    expect(sends->done() == sends->limit, "the abort destroyed no queue pair");
    finish(bystander.receives);
  });
}

TEST(aborts_at_both_ends_at_once_harm_no_other_connection_or_peer) {
  if (!use_direct("unsolicited", "60s")) return;
  run_alone([] {
    Rank rank(AllToAll::kNics);
    AllToAll traffic(rank);
    count_fences();
    std::deque<Stream> doomed;
    for (const int from : {0, 1}) {
      const Link link(rank.context, from, 1 - from);
      doomed.emplace_back(link.out, kReadBytes, 1);
      doomed.emplace_back(link.in, kReadBytes);
    }
    traffic.run_until("a message each way", [&] {
      for (Stream& stream : doomed) stream.step();
      return doomed[1].done() > 0 && doomed[3].done() > 0;
    });
    doomed[1].deregister();
    doomed[3].deregister();
    expect(fences > 0, "the abort destroyed no queue pair");
    traffic.run_until_fences_end();
    traffic.drain();
  });
}

// The sender's abort rebuilds its paths, once its writes have ended.
TEST(rebuild_with_no_write_on_its_way_disturbs_no_other_peer) {
  if (!use_direct("unsolicited", "60s")) return;
  run_alone([] {
    Rank rank(kSingleNics);
    Granted aborted(rank, 0);
    Granted other(rank, 0);
    count_fences();
    set_health(kSendersNic, Health::hung);
    cli::poll_until("posting", [&] { return aborted.sends.step(), aborted.sends.posted() == aborted.sends.limit; });
    set_health(kSendersNic, Health::up);
    aborted.sends.deregister();
    finish(other.sends, other.receives);
    if (count_info_lines("a connection was aborted") == 0)
      std::fputs("SKIP: the writes ended before the abort, so nothing was rebuilt\n", stderr);
    expect(fences == 0, "the receiver closed its endpoint");
  });
}

TEST(peer_that_exits_with_no_receive_open_disturbs_no_other) {
  if (!use_direct("unsolicited", "60s")) return;
  run_pair([](const cli::Channel& peer, bool stays) {
    Rank rank(stays ? "efa_2" : "efa_0");
    Stream arriving(connect(rank.context, peer, !stays), kReadBytes, 2);
    Stream unanswered(connect(rank.context, peer, stays), kReadBytes);
    finish(arriving);
    count_fences();
    peer.swap(0);
    if (!stays) cli::vanish();
    unanswered.may_fail = true;
    finish(unanswered);
    expect(fences == 0, "the receiver closed its endpoint");
  });
}

}  // namespace
}  // namespace braid::test
