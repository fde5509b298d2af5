// Usage: rings PLUGIN SECONDS RANKS CHANNELS BYTES WINDOW
//
// Makes the net calls of ring collectives. In one, each rank sends 128 messages to a NIC on the other switch of the
// null verbs library's wire. Each channel has WINDOW of them in flight, and takes them in order. A collective ends with
// its slowest rank. Prints a JSON array with the seconds of each.
#include <fmt/ranges.h>

#include <deque>

#include "base/clock.h"
#include "base/format.h"
#include "standin/null_verbs/user.h"

namespace braid::cli {
namespace {

constexpr size_t kMostRanks = 4;
constexpr size_t kMessages = 128;
/// NCCL has no more steps than this.
constexpr size_t kSlots = 8;

struct Shape {
  size_t ranks;
  size_t channels;
  size_t bytes;
  size_t window;
};

class Channel {
 public:
  Channel(const Shape& shape, CommPair comms, Bytes source, Bytes target)
      : shape_(shape),
        comms_(std::move(comms)),
        source_(*comms_.send, source, BRAID_NCCL_PTR_CUDA),
        target_(*comms_.receive, target, BRAID_NCCL_PTR_CUDA) {}

  /// Returns whether the first `goal` messages are done at both ends.
  bool step(uint64_t goal) {
    if (receives_.has_room(goal, shape_.window)) {
      const Part room = target_.part(offset_of(receives_.posted), shape_.bytes);
      receives_.add(comms_.receive->irecv({&room, 1}));
    }
    if (sends_.has_room(goal, shape_.window)) {
      const Part message = source_.part(offset_of(sends_.posted), shape_.bytes);
      stamp(message, sends_.posted + 1);
      sends_.add(comms_.send->isend(message));
    }
    int size = 0;
    sends_.test(*comms_.send, size);
    if (const uint64_t number = receives_.done; receives_.test(*comms_.receive, size))
      require(
          std::cmp_equal(size, shape_.bytes) && has_stamp(target_.part(offset_of(number), shape_.bytes), number + 1),
          "message {} is wrong", number);
    return sends_.done == goal && receives_.done == goal;
  }

 private:
  struct Window {
    bool has_room(uint64_t goal, size_t window) const { return posted < std::min(goal, done + window); }
    void add(void* request) {
      if (request != nullptr) requests[posted++ % kSlots] = request;
    }
    bool test(const Comm& comm, int& size) {
      const bool finished = done < posted && comm.test(requests[done % kSlots], {&size, 1});
      done += finished ? 1 : 0;
      return finished;
    }

    std::array<void*, kSlots> requests{};
    uint64_t posted = 0;
    uint64_t done = 0;
  };

  size_t offset_of(uint64_t message) const { return message % kSlots * shape_.bytes; }

  Shape shape_;
  CommPair comms_;
  TypedRegistration source_;
  TypedRegistration target_;
  Window sends_;
  Window receives_;
};

void drive(const char* path, double duration, const Shape& shape) {
  const size_t ring_bytes = kSlots * shape.bytes;
  const NullPlugin plugin(path);
  std::deque<Context> contexts;
  while (contexts.size() < 2 * shape.ranks) contexts.emplace_back(*plugin.net);
  const Pages sources(shape.ranks * shape.channels * ring_bytes);
  const Pages targets(sources.bytes().size());
  NullVerbs().set_payload({.data = targets.bytes().data(), .size = targets.bytes().size()});

  std::deque<Channel> channels;
  for (size_t i = 0; i < shape.ranks * shape.channels; ++i) {
    const int sender = static_cast<int>(2 * (i % shape.ranks));
    channels.emplace_back(shape, connect(contexts[sender], sender, contexts[sender + 1], sender + 1),
                          sources.bytes().subspan(i * ring_bytes, ring_bytes),
                          targets.bytes().subspan(i * ring_bytes, ring_bytes));
  }

  std::vector<double> times;
  const size_t each = kMessages / shape.channels;
  for (const Time start = read_clock(); seconds(read_clock() - start) < duration;) {
    const Time began = read_clock();
    for (bool done = false; !std::exchange(done, true);)
      for (Channel& channel : channels) done &= channel.step((times.size() + 1) * each);
    times.push_back(seconds(read_clock() - began));
  }
  print_to(stdout, "[{}]\n", fmt::join(times, ", "));
}

}  // namespace
}  // namespace braid::cli

int main(int argc, char** argv) {
  using namespace braid::cli;
  return run_driver([&] {
    const auto number = [&](int place) { return argc == 7 ? std::strtoul(argv[place], nullptr, 10) : 0; };
    const Shape shape{number(3), number(4), number(5), number(6)};
    if (shape.ranks - 1 >= kMostRanks || shape.channels == 0 || kMessages % shape.channels != 0 ||
        shape.bytes < sizeof(uint64_t) || shape.window - 1 >= kSlots)
      throw BadInput("usage: rings PLUGIN SECONDS RANKS CHANNELS BYTES WINDOW; up to 4 ranks, and a window of up to 8");
    drive(argv[1], std::strtod(argv[2], nullptr), shape);
  });
}
