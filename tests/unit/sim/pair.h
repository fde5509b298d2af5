#pragma once

#include <list>

#include "standin/fabric/violation.h"
#include "unit/sim/stream.h"

namespace braid::sim {

/// Two nodes on a faithful fabric, for tests that stage one case step by step.
class Pair {
 public:
  explicit Pair(const NodeSpec& spec = {}) : Pair(spec, spec) {}
  Pair(const NodeSpec& first, const NodeSpec& second) : a(world.add_node(first)), b(world.add_node(second)) {}

  /// A stream from a to b that has made no call yet, apart from listen.
  Stream& add(Plan plan) { return streams_.emplace_back(world, a, b, std::move(plan)); }
  /// The same, connected, and with its paths up, but nothing posted.
  Stream& connect(Plan plan) {
    Stream& stream = add(std::move(plan));
    wait_until([&] {
      stream.sender().step(0);
      stream.receiver().step(0);
      return stream.sender().state() == Caller::State::running && stream.receiver().state() == Caller::State::running;
    });
    wait();
    return stream;
  }

  /// Lets time pass, with no calls but those that `holds` makes.
  template <class Condition>
  void wait_until(Condition holds) {
    const Time deadline = world.now + std::chrono::seconds(200);
    while (!holds()) {
      require(world.now < deadline, "what the test waits for never happens");
      world.step();
    }
  }
  void wait(Duration duration = std::chrono::milliseconds(100)) {
    wait_until([this, end = world.now + duration] { return world.now >= end; });
  }

  /// Drives every stream until the condition holds.
  template <class Condition>
  void run_until(Condition holds) {
    wait_until([&] {
      for (const Stream& stream : streams_) {
        if (!a.stopped) stream.sender().step();
        if (!b.stopped) stream.receiver().step();
      }
      return holds();
    });
  }
  void run(Duration duration = std::chrono::milliseconds(100)) {
    run_until([this, end = world.now + duration] { return world.now >= end; });
  }
  /// Drives every stream until this one has ended. Returns whether all its messages arrived.
  bool finish(const Stream& stream) {
    run_until([&] { return !stream.sender().active() && !stream.receiver().active(); });
    return stream.finished();
  }

  World world;
  Hazards& hazards = world.fabric.hazards;
  const Tally& tally = world.fabric.tally;
  Node& a;
  Node& b;

 private:
  std::list<Stream> streams_;
};

/// Whether the caller has failed, with this fault and these words.
inline bool failed_with(const Caller& caller, Fault fault, std::string_view words) {
  const std::optional<Error>& error = caller.error();
  return error && error->fault() == fault && std::string_view(error->what()).find(words) != std::string_view::npos;
}

}  // namespace braid::sim
