// One context with thousands of peers.
#include <cstdlib>
#include <ctime>

#include "suite.h"
#include "unit/sim/pair.h"

namespace braid::sim {
namespace {

/// CPU time, and the least of several tries, so that a busy machine changes nothing.
std::clock_t cost_of_polls(Node& node) {
  std::clock_t least = std::numeric_limits<std::clock_t>::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::clock_t start = std::clock();
    for (int i = 0; i < 100'000; ++i) node.enter().poll();
    least = std::min(least, std::clock() - start);
  }
  return least;
}

TEST(cost_of_a_poll_does_not_grow_with_idle_peers) {
  const char* sanitizer = std::getenv("TEST_SANITIZER");
  const size_t peers = sanitizer != nullptr && *sanitizer != '\0' ? 512 : 4096;
  Pair pair;
  pair.hazards.depth = 4;
  ck_assert(pair.finish(pair.connect(Plan::uniform(1, 4096))));
  const std::clock_t alone = cost_of_polls(pair.a);

  std::list<Stream> streams;
  while (streams.size() < peers)
    streams.emplace_back(pair.world, pair.world.add_node({}), pair.a, Plan::uniform(1, 4096));
  pair.wait_until([&] {
    for (const Stream& stream : streams) {
      stream.sender().step();
      stream.receiver().step();
    }
    return std::ranges::all_of(streams, &Stream::finished);
  });
  pair.wait();
  // A poll that visited each peer would cost hundreds of times as much.
  ck_assert_int_lt(cost_of_polls(pair.a), 5 * alone);
}

}  // namespace
}  // namespace braid::sim
