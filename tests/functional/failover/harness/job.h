// What runs on each host: a communicator, and streams to and from the other host.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <optional>

#include "base/clock.h"
#include "functional/failover/harness/wiring.h"
#include "functional/harness/rank.h"
#include "functional/harness/stream.h"

namespace braid::test {

constexpr size_t kSmall = 1000;     ///< The write mover copies it, and sends it with the notes.
constexpr size_t kLarge = 300'000;  ///< Several chunks.

/// A stream for each size that is not 0, each copy and each direction.
struct Load {
  std::array<size_t, 4> sizes{kSmall, kLarge};
  int copies = 1;
  bool eastward = true;
  bool westward = true;
};

/// What the test can see of a job, in shared memory.
struct Gauges {
  std::atomic<uint64_t> laps;  ///< Rises when every stream has finished requests that it posted since the last rise.
  std::atomic<bool> settled;   ///< Every stream has failed or reached its limit.
  std::atomic<Duration> longest_pause;  ///< Between two completions of one stream.
  std::atomic<Time> first_error;
  std::atomic<Time> last_error;
};

class Job {
 public:
  Job(Side host, const char* nics, const cli::Channel& channel, Gauges& gauges);

  /// Gives each stream a turn.
  void step();
  /// Makes the communicator if there is none.
  cli::Context& context();
  cli::Net& net() const { return *rank_.net; }

  /// Both hosts must call these two together.
  void open(const Load& load);
  /// Gives the streams a limit that is a little ahead of both ends.
  void wind_down();

  /// Stops the streams of one kind from posting.
  void hold(bool sends);
  /// Raises every limit.
  void extend(uint64_t messages);
  /// Lifts all limits, and forgets the pauses so far.
  void release();
  void allow_errors();
  /// Ends the streams and the communicator as an abort does.
  void close();

  const Side side;
  const cli::Channel& peer;
  bool polls = true;
  /// Gets a turn in each step. Clear it before the job ends if it owns anything of the plugin's.
  std::function<void()> other_work;

 private:
  struct Flow {
    Flow(End end, size_t size) : sends(end.sends), stream(std::move(end), size) {}

    bool sends;
    Stream stream;
    Time moved = read_clock();
    uint64_t lap_end = 0;
  };

  void step(Flow& flow);

  Gauges& gauges_;
  Rank rank_;
  std::optional<cli::Context> context_;
  std::deque<Flow> flows_;
};

}  // namespace braid::test
