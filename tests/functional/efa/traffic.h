// Endless streams between two devices of one process, for tests that break NICs under them.
#pragma once

#include <algorithm>
#include <deque>

#include "functional/harness/link.h"

namespace braid::test {

/// Small and large messages from device 0 to device `to`.
struct Traffic {
  explicit Traffic(Rank& rank, int to = 1, bool may_fail = false) {
    for (const size_t size : {100, 400'000}) {
      const Link link(rank.context, 0, to);
      streams.emplace_back(link.out, size).may_fail = may_fail;
      streams.emplace_back(link.in, size).may_fail = may_fail;
    }
    lap();
  }

  void run_until(const char* what, const std::function<bool()>& ready) {
    cli::poll_until(what, [&, deadline = read_clock() + 40s] {
      expect(read_clock() < deadline, "gave up waiting for {}", what);
      for (Stream& stream : streams) stream.step();
      return ready();
    });
  }
  void run_for(Duration time) {
    run_until("time", [end = read_clock() + time] { return read_clock() >= end; });
  }
  /// Until every stream has finished all that is open now, and more.
  void lap() {
    for (Stream& stream : streams)
      run_until("traffic", [&, goal = stream.posted() + 2] { return stream.done() >= goal || stream.error() != 0; });
  }
  void drain() {
    for (size_t i = 0; i < streams.size(); ++i)
      streams[i].limit = std::max(streams[i].posted(), streams[i ^ 1].posted());
    run_until("the end", [&] { return std::ranges::all_of(streams, &Stream::step); });
  }

  std::deque<Stream> streams;
};

}  // namespace braid::test
