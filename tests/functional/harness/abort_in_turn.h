#pragma once

#include <deque>

#include "functional/harness/link.h"

namespace braid::test {

/// As under ncclCommAbort: one rank ends a communicator while data flows both ways, and the other follows a little
/// later each round. Both then carry on with another communicator.
inline void abort_in_turn(const char* nics, int rounds) {
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank(nics);
    for (int round = 0; round < rounds; ++round) {
      {
        cli::Context doomed(*rank.net);
        std::deque<Stream> streams;
        for (const size_t size : {100, 101, 4000, 4001, 130'000, 130'001, 500'000, 500'001})
          streams.emplace_back(connect(doomed, peer, leads == (size % 2 == 0)), size).may_fail = true;
        peer.meet();
        for (const Time end = read_clock() + 10ms + (leads ? 0ms : round * 3ms); read_clock() < end;)
          for (Stream& stream : streams) stream.step();
      }
      finish(Stream(connect(rank.context, peer, leads), kGpuBytes, Stream::kDepth));
    }
  });
}

}  // namespace braid::test
