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

TEST(control_thread_visits_only_peers_that_wait) {
  Pair pair;
  std::list<Stream> streams;
  while (streams.size() < 64) streams.emplace_back(pair.world, pair.world.add_node({}), pair.a, Plan::uniform(1, 4096));
  pair.wait_until([&] {
    for (const Stream& stream : streams) {
      stream.sender().step();
      stream.receiver().step();
    }
    return std::ranges::all_of(streams, &Stream::finished);
  });
  const Stream& waiting = pair.connect(Plan::uniform(1, 4096));
  // A tick marks its peer's counters as changed.
  const auto count_visited = [&] {
    while (!pair.a.enter().changed.empty()) pair.a.enter().changed.pop();
    pair.wait(std::chrono::seconds(2));
    return std::ranges::count_if(pair.a.enter().peers(), WorkList<Remote, Changed>::listed);
  };
  ck_assert_int_eq(count_visited(), 0);
  waiting.sender().step();
  ck_assert_int_eq(count_visited(), 1);
}

TEST(late_peer_has_one_path_until_it_carries_much_of_the_traffic) {
  NodeSpec spec{.chunk_bytes = 64 << 10};
  spec.config.paths_per_pair = 4;
  spec.config.wide_peers = 2;
  Pair pair(spec);
  for (size_t early = 0; early < spec.config.wide_peers; ++early) {
    const Stream stream(pair.world, pair.a, pair.world.add_node(spec), Plan::uniform(1, 4096));
    pair.wait_until([&] { return stream.sender().step(), stream.receiver().step(), stream.finished(); });
  }
  const auto paths_to = [&](const Peer& peer) { return peer.rails()[0].counts().paths.size(); };
  ck_assert_uint_eq(paths_to(pair.a.enter().peers().front()), 4);

  const Stream& late = pair.connect(Plan::uniform(300, 128 << 10));
  ck_assert_uint_eq(paths_to(pair.a.enter().peers().back()), 1);
  pair.run_until([&] { return late.receiver().done() > 280; });
  pair.wait();
  ck_assert_uint_eq(paths_to(pair.a.enter().peers().back()), 4);
  ck_assert(pair.finish(late));
}

TEST(receiver_with_many_peers_gets_one_path_from_a_late_one) {
  NodeSpec spec;
  spec.config.paths_per_pair = 4;
  spec.config.wide_peers = 2;
  Pair pair(spec);
  for (const size_t paths : {4, 4, 1}) {
    Node& sender = pair.world.add_node(spec);
    const Stream stream(pair.world, sender, pair.b, Plan::uniform(1, 4096));
    pair.wait_until([&] { return stream.sender().step(), stream.receiver().step(), stream.finished(); });
    ck_assert_uint_eq(sender.enter().peers().front().rails()[0].counts().paths.size(), paths);
  }
}

// An all-to-all of 16,384 ranks has a connection each way to each, besides those of the other collectives.
TEST(context_holds_more_connections_than_16384_ranks_need) {
  constexpr size_t kPairs = 16384 + 512;
  Pair pair;
  std::vector<Handle> handles(kPairs);
  std::vector<Listener*> listeners;
  listeners.reserve(kPairs);
  for (Handle& handle : handles) listeners.push_back(&pair.a.listen(handle));
  pair.wait_until([&] {
    std::erase_if(handles, [&](const Handle& handle) { return pair.a.connect(handle) != nullptr; });
    return handles.empty();
  });
  // The next connection's number no longer fits 15 bits.
  ck_assert(pair.finish(pair.connect(Plan::uniform(2, 4096))));
  const Stream back(pair.world, pair.b, pair.a, Plan::uniform(2, 4096));
  pair.wait_until([&] { return back.sender().step(), back.receiver().step(), back.finished(); });
}

}  // namespace
}  // namespace braid::sim
