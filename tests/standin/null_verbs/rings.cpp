// Usage: rings PLUGIN SECONDS CHANNELS
//
// Makes the net calls of ring collectives on four ranks, each of which sends 128 MiB to a NIC on the other switch of
// the null verbs library's wire. As in NCCL, each channel has four messages of 1 MiB in flight, and takes them in
// order. A collective ends with its slowest rank. Prints a JSON array with the Gb/s of one rank in each collective.
#include <fmt/ranges.h>

#include <deque>

#include "base/clock.h"
#include "standin/null_verbs/user.h"

namespace braid::cli {
namespace {

constexpr int kRanks = 4;
constexpr size_t kMessageBytes = 1 << 20;
constexpr size_t kMessages = 128;
constexpr size_t kWindow = 4;
constexpr size_t kWindowBytes = kWindow * kMessageBytes;

class Channel {
 public:
  Channel(CommPair comms, Bytes source, Bytes target)
      : comms_(std::move(comms)),
        source_(*comms_.send, source, BRAID_NCCL_PTR_CUDA),
        target_(*comms_.receive, target, BRAID_NCCL_PTR_CUDA) {}

  /// Returns whether the first `goal` messages are done at both ends.
  bool step(uint64_t goal) {
    if (receives_.has_room(goal)) {
      const Part room = target_.part(offset_of(receives_.posted), kMessageBytes);
      receives_.add(comms_.receive->irecv({&room, 1}));
    }
    if (sends_.has_room(goal)) {
      const Part message = source_.part(offset_of(sends_.posted), kMessageBytes);
      stamp(message, sends_.posted + 1);
      sends_.add(comms_.send->isend(message));
    }
    int size = 0;
    sends_.test(*comms_.send, size);
    if (const uint64_t number = receives_.done; receives_.test(*comms_.receive, size))
      require(size == kMessageBytes && has_stamp(target_.part(offset_of(number), kMessageBytes), number + 1),
              "message {} is wrong", number);
    return sends_.done == goal && receives_.done == goal;
  }

 private:
  struct Window {
    bool has_room(uint64_t goal) const { return posted < std::min(goal, done + kWindow); }
    void add(void* request) {
      if (request != nullptr) requests[posted++ % kWindow] = request;
    }
    bool test(const Comm& comm, int& size) {
      const bool finished = done < posted && comm.test(requests[done % kWindow], {&size, 1});
      done += finished ? 1 : 0;
      return finished;
    }

    std::array<void*, kWindow> requests{};
    uint64_t posted = 0;
    uint64_t done = 0;
  };

  static size_t offset_of(uint64_t message) { return message % kWindow * kMessageBytes; }

  CommPair comms_;
  TypedRegistration source_;
  TypedRegistration target_;
  Window sends_;
  Window receives_;
};

void drive(const char* path, double duration, size_t channels_each) {
  const NullPlugin plugin(path);
  std::deque<Context> contexts;
  while (contexts.size() < size_t{2} * kRanks) contexts.emplace_back(*plugin.net);
  const Pages sources(kRanks * channels_each * kWindowBytes);
  const Pages targets(sources.bytes().size());
  NullVerbs().set_payload({.data = targets.bytes().data(), .size = targets.bytes().size()});

  std::deque<Channel> channels;
  for (size_t i = 0; i < kRanks * channels_each; ++i) {
    const int sender = static_cast<int>(2 * (i % kRanks));
    channels.emplace_back(connect(contexts[sender], sender, contexts[sender + 1], sender + 1),
                          sources.bytes().subspan(i * kWindowBytes, kWindowBytes),
                          targets.bytes().subspan(i * kWindowBytes, kWindowBytes));
  }

  std::vector<double> rates;
  const size_t each = kMessages / channels_each;
  for (const Time start = read_clock(); seconds(read_clock() - start) < duration;) {
    const Time began = read_clock();
    for (bool done = false; !std::exchange(done, true);)
      for (Channel& channel : channels) done &= channel.step((rates.size() + 1) * each);
    rates.push_back(8e-9 * static_cast<double>(each * channels_each * kMessageBytes) / seconds(read_clock() - began));
  }
  fmt::print("[{:.2f}]\n", fmt::join(rates, ", "));
}

}  // namespace
}  // namespace braid::cli

int main(int argc, char** argv) {
  using namespace braid::cli;
  return run_driver([&] {
    const size_t channels = argc == 4 ? std::strtoul(argv[3], nullptr, 10) : 0;
    if (channels == 0 || channels > kMessages) throw BadInput("usage: rings PLUGIN SECONDS CHANNELS");
    drive(argv[1], std::strtod(argv[2], nullptr), channels);
  });
}
