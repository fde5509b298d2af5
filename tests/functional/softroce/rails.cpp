// In the guest: messages from the a ends of the rails to their b ends, while the switches between them misbehave.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <map>
#include <sstream>

#include "base/clock.h"
#include "functional/harness/rank.h"
#include "functional/harness/stream.h"
#include "suite.h"

namespace braid::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kSmall = 1000;     ///< Travels with the notes.
constexpr size_t kLarge = 300'000;  ///< Several chunks.
constexpr int kRails = 2;
constexpr Duration kPatience = 50s;
/// NCCL would spin, but the guest's two CPUs are also its NICs.
constexpr useconds_t kNap = 1000;

struct Nics {
  const char* sender;
  const char* receiver;
};
constexpr Nics kJoined{"rxe0a+rxe1a", "rxe0b+rxe1b"};
constexpr Nics kWithStandby{"rxe0a,rxe1a", "rxe0b,rxe1b"};

/// Shell commands, in which $n is the rail. A switch port loses what it would hand to its own end.
struct Fault {
  const char* name;
  const char* begin;
  const char* end;
};
constexpr Fault kSenderDown{"the sender's port is down", "ip link set port${n}a down", "ip link set port${n}a up"};
constexpr Fault kReceiverDown{"the receiver's port is down", "ip link set port${n}b down", "ip link set port${n}b up"};
constexpr Fault kDataLost{"data is lost", "tc qdisc add dev port${n}b root netem loss 100%",
                          "tc qdisc del dev port${n}b root"};
/// Writes land, and yet fail at the sender.
constexpr Fault kAcksLost{"acknowledgements are lost", "tc qdisc add dev port${n}a root netem loss 100%",
                          "tc qdisc del dev port${n}a root"};
constexpr Fault kNoisy{"packets are lost and reordered",
                       "for e in a b; do tc qdisc add dev port$n$e root netem loss 0.5% delay 1ms reorder 2%; done",
                       "for e in a b; do tc qdisc del dev port$n$e root; done"};
/// The port's own MTU would not do. Its veth would tell the sender of each drop, and Linux 6.1's rxe then resends for
/// ever within the call that posts.
constexpr Fault kNarrow{"large packets are lost",
                        "for e in a b; do tc qdisc add dev port$n$e root tbf rate 1gbit burst 1600 limit 1m; done",
                        kNoisy.end};
constexpr std::array kCuts{&kSenderDown, &kReceiverDown, &kDataLost, &kAcksLost};

std::string output_of(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "re");
  expect(pipe != nullptr, "cannot start `{}`", command);
  std::string output;
  for (int next = 0; (next = std::fgetc(pipe)) != EOF;) output += static_cast<char>(next);
  expect(pclose(pipe) == 0, "`{}` failed", command);
  return output;
}

uint64_t number_in(const std::string& path) {
  FILE* file = std::fopen(path.c_str(), "re");
  unsigned long number = 0;
  expect(file != nullptr && std::fscanf(file, "%lu", &number) == 1, "cannot read {}", path);
  std::fclose(file);
  return number;
}

uint64_t bytes_delivered(int rail) { return number_in(formatted("/sys/class/net/rail{}b/statistics/rx_bytes", rail)); }

uint64_t receiver_counter(int rail, const char* name) {
  return number_in(formatted("/sys/class/infiniband/rxe{}b/ports/1/hw_counters/{}", rail, name));
}

/// The next packet number of each queue pair at the sending end of a rail.
std::map<uint32_t, uint32_t> packet_numbers(int rail) {
  std::map<uint32_t, uint32_t> numbers;
  std::istringstream words(output_of(formatted("rdma resource show qp link rxe{}a/1", rail)));
  uint32_t queue_pair = 0;
  for (std::string word; words >> word;) {
    if (word == "lqpn") words >> queue_pair;
    if (word == "sq-psn") words >> numbers[queue_pair];
  }
  return numbers;
}

/// What one rank shows the other.
struct Board {
  std::atomic<bool> ending;
  std::atomic<size_t> falls;
  std::atomic<size_t> returns;
};

/// One rank's end of a small and a large stream. The receiver directs, as it knows what has been verified.
class Traffic {
 public:
  Traffic(cli::Context& context, const cli::Channel& peer, bool sends, std::array<Board, 2>& boards)
      : peer_(peer),
        mine_(boards[sends ? 1 : 0]),
        theirs_(boards[sends ? 0 : 1]),
        streams_{Stream(connect(context, peer, sends), kSmall), Stream(connect(context, peer, sends), kLarge)} {}

  /// `what` completes the sentence "gave up waiting for ...".
  void await(const char* what, const std::function<bool()>& ready, Duration patience = kPatience) {
    for (const Time deadline = read_clock() + patience; !ready(); usleep(kNap)) {
      for (Stream& stream : streams_) stream.step();
      mine_.falls = count_warnings("is down");
      mine_.returns = count_warnings("is back");
      expect(read_clock() < deadline, "gave up waiting for {}", what);
    }
  }

  /// A command takes long in the guest. Messages flow meanwhile, so that a cut falls among them.
  void run(int rail, const char* command) {
    auto output = std::async(std::launch::async, output_of, formatted("n={}; {}", rail, command));
    await(command, [&] { return output.wait_for(0s) == std::future_status::ready; });
  }

  /// Waits for all that either end has open now, and for more.
  void await_messages(uint64_t more = Stream::kDepth) {
    for (const Stream& stream : streams_) {
      const uint64_t goal = stream.posted() + more;
      await("messages", [&] { return stream.done() > goal; });
    }
  }

  /// Probes alone would take far longer than our patience to add up to this.
  void await_chunks_on(int rail) {
    const uint64_t goal = bytes_delivered(rail) + 4 * kLarge;
    await("the rail to carry chunks", [&] { return bytes_delivered(rail) > goal; });
  }

  size_t falls() const { return mine_.falls + theirs_.falls; }
  size_t returns() const { return mine_.returns + theirs_.returns; }

  void follow() {
    await(
        "the receiver", [&] { return theirs_.ending.load(); }, 1h);
  }

  void wind_down() {
    mine_.ending = true;
    for (Stream& stream : streams_) stream.limit = std::max(stream.posted(), peer_.swap(stream.posted()));
    finish(streams_[0], streams_[1]);
    peer_.meet();
  }

 private:
  const cli::Channel& peer_;
  Board& mine_;
  const Board& theirs_;
  std::array<Stream, 2> streams_;
};

void under_traffic(const Nics& nics, const std::function<void(Traffic&)>& script, const std::string& before = ":") {
  setenv("BRAID_CHUNK_SIZE", "64K", 1);
  // A test that failed has left its fault behind.
  output_of("for p in port0a port0b port1a port1b; do echo link set $p up; done | ip -batch -");
  output_of("for p in port0a port0b port1a port1b; do echo qdisc del dev $p root; done | tc -force -batch - 2>&-; :");
  output_of(before);
  const cli::Shared<std::array<Board, 2>> boards;
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank(leads ? nics.receiver : nics.sender);
    Traffic traffic(rank.context, peer, !leads, *boards);
    if (leads)
      script(traffic);
    else
      traffic.follow();
    traffic.wind_down();
  });
}

void fail_over_and_back(Traffic& traffic, int rail, const Fault& cut) {
  traffic.await_chunks_on(rail);
  const size_t falls = traffic.falls();
  const uint64_t repeats = receiver_counter(rail, "duplicate_request");
  const Time began = read_clock();
  traffic.run(rail, cut.begin);
  traffic.await_messages();
  const Time moved = read_clock();
  traffic.await("the cut to be reported", [&] { return traffic.falls() > falls; });
  if (&cut == &kAcksLost)
    expect(receiver_counter(rail, "duplicate_request") > repeats, "nothing arrived without being acknowledged");

  const size_t returns = traffic.returns();
  const Time repaired = read_clock();
  traffic.run(rail, cut.end);
  traffic.await("the return to be reported", [&] { return traffic.returns() > returns; });
  traffic.await_chunks_on(rail);
  traffic.await_messages();
  report(formatted("rail {}, {}: over in {:.1f} s, back in {:.1f} s", rail, cut.name, seconds(moved - began),
                   seconds(read_clock() - repaired)));
}

/// Returns how many queue pairs sent a chunk's worth of packets.
size_t count_carriers(const std::map<uint32_t, uint32_t>& before, const std::map<uint32_t, uint32_t>& after) {
  constexpr uint32_t kPacketsInChunk = (64 << 10) / 4096;
  constexpr uint32_t kPacketNumbers = 1 << 24;
  return std::ranges::count_if(before, [&](const auto& entry) {
    return after.contains(entry.first) && (after.at(entry.first) - entry.second) % kPacketNumbers >= kPacketsInChunk;
  });
}

TEST(one_message_is_spread_over_queue_pairs_and_rails) {
  constexpr size_t kSize = 2 << 20;
  setenv("BRAID_CHUNK_SIZE", "64K", 1);
  // A busy machine must not have the queue pairs replaced between two looks at them.
  setenv("BRAID_PATH_TIMEOUT", "20s", 1);
  // The wires must be the limit. A second rail on the same emulated CPU adds nothing, and need get nothing.
  output_of("for p in port0b port1b; do tc qdisc replace dev $p root netem rate 8mbit; done");
  run_pair([&](const cli::Channel& peer, bool sends) {
    Rank rank(sends ? kJoined.sender : kJoined.receiver);
    Stream stream(connect(rank.context, peer, sends), kSize);
    stream.limit = 1;
    // Paths are built in the background, so a message may find only some. One that finds them all is enough.
    const Time deadline = read_clock() + kPatience;
    for (bool spread = false; !spread; ++stream.limit) {
      std::array<std::map<uint32_t, uint32_t>, kRails> before;
      std::array<uint64_t, kRails> bytes{};
      for (int rail = 0; sends && rail < kRails; ++rail) {
        before[rail] = packet_numbers(rail);
        bytes[rail] = bytes_delivered(rail);
      }
      finish(stream);
      spread = sends;
      for (int rail = 0; sends && rail < kRails; ++rail) {
        const size_t carriers = count_carriers(before[rail], packet_numbers(rail));
        const uint64_t carried = bytes_delivered(rail) - bytes[rail];
        report(formatted("rail {} took {} KiB of one message on {} queue pairs", rail, carried >> 10, carriers));
        spread = spread && carriers > 1 && carried > kSize / 8;
      }
      spread = peer.swap(spread) || spread;
      expect(spread || read_clock() < deadline, "no message was spread");
    }
  });
  output_of("for p in port0b port1b; do tc qdisc del dev $p root; done");
}

// The notes use one rail, so cutting each in turn hits them too.
TEST_EACH(either_of_two_rails_may_fail_and_return, kCuts.size()) {
  under_traffic(kJoined, [&](Traffic& traffic) {
    for (const int rail : {1, 0}) fail_over_and_back(traffic, rail, *kCuts[_i]);
  });
}

TEST_EACH(only_nic_of_a_device_fails_over_to_a_standby_and_back, kCuts.size()) {
  under_traffic(kWithStandby, [&](Traffic& traffic) {
    const uint64_t before = bytes_delivered(1);
    fail_over_and_back(traffic, 0, *kCuts[_i]);
    expect(bytes_delivered(1) - before > kLarge, "the standby carried nothing");
  });
}

TEST(port_that_is_down_at_the_start_joins_when_it_comes_up) {
  const auto script = [](Traffic& traffic) {
    traffic.await_messages();
    traffic.run(1, kReceiverDown.end);
    traffic.await_chunks_on(1);
  };
  under_traffic({"rxe1a,rxe0a", "rxe1b,rxe0b"}, script,
                "ip link set port1b down; until grep -q DOWN /sys/class/infiniband/rxe1b/ports/1/state; do :; done");
}

TEST(rail_whose_switch_has_a_smaller_mtu_is_left_out) {
  const auto script = [](Traffic& traffic) {
    traffic.await("the MTU to be named", [] { return count_warnings("its MTU, 4096 bytes") > 0; });
    traffic.await_messages();
    traffic.run(0, kNarrow.end);
    traffic.await_chunks_on(0);
  };
  under_traffic(kWithStandby, script, formatted("n=0; {}", kNarrow.begin));
}

TEST(loss_and_reordering_change_nothing) {
  // The emulator on a busy machine could pass for a dead rail.
  setenv("BRAID_PATH_TIMEOUT", "4s", 1);
  under_traffic(kJoined, [](Traffic& traffic) {
    const auto gaps = [](int rail) { return receiver_counter(rail, "out_of_seq_request"); };
    for (int rail = 0; rail < kRails; ++rail) traffic.run(rail, kNoisy.begin);
    for (int rail = 0; rail < kRails; ++rail) {
      const uint64_t goal = gaps(rail) + 20;
      traffic.await("packets to arrive out of order", [&] { return gaps(rail) > goal; });
    }
    traffic.await_messages();
    for (int rail = 0; rail < kRails; ++rail) traffic.run(rail, kNoisy.end);
    expect(traffic.falls() == 0, "a rail was reported down");
    expect_no_warning();
  });
}

}  // namespace
}  // namespace braid::test
