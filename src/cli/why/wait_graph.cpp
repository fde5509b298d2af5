#include "cli/why/wait_graph.h"

#include <algorithm>

namespace braid::cli::why {
namespace {

/// A younger request is ordinary traffic.
constexpr double kShortestWait = 1;

}  // namespace

WaitGraph::WaitGraph(const Evidence& evidence, double patience)
    : of_(evidence.processes.size()), for_(evidence.processes.size()) {
  std::vector<size_t> open;
  std::vector<bool> reached(of_.size());
  const auto reach = [&](size_t process) {
    if (!reached[process] && evidence.processes[process].current()) open.push_back(process);
    reached[process] = true;
  };
  for (size_t i = 0; i < of_.size(); ++i)
    if (std::ranges::any_of(evidence.processes[i].peers, [&](const Peer& peer) { return peer.wait >= patience; }))
      reach(i);
  while (!open.empty()) {
    const size_t waiter = open.back();
    open.pop_back();
    for (const Peer& peer : evidence.processes[waiter].peers) {
      if (peer.wait < kShortestWait || peer.troubled() || peer.process == waiter) continue;
      of_[waiter].push_back({waiter, &peer});
      for_[peer.process].push_back({waiter, &peer});
      reach(peer.process);
    }
  }
}

// Kosaraju's algorithm, without recursion, as a ring may have many thousands of ranks.
std::vector<std::vector<size_t>> WaitGraph::circles() const {
  std::vector<size_t> finished;
  std::vector<bool> open(of_.size());
  std::vector<size_t> next(of_.size());
  for (size_t first = 0; first < of_.size(); ++first) {
    if (open[first]) continue;
    open[first] = true;
    for (std::vector<size_t> stack{first}; !stack.empty();) {
      const size_t at = stack.back();
      if (next[at] == of_[at].size()) {
        finished.push_back(at);
        stack.pop_back();
      } else if (const size_t awaited = of_[at][next[at]++].peer->process; !open[awaited]) {
        open[awaited] = true;
        stack.push_back(awaited);
      }
    }
  }

  std::vector<std::vector<size_t>> circles;
  for (; !finished.empty(); finished.pop_back()) {
    if (!open[finished.back()]) continue;
    std::vector<size_t> members{finished.back()};
    open[finished.back()] = false;
    for (size_t i = 0; i < members.size(); ++i) {
      for (const Wait& wait : for_[members[i]]) {
        if (open[wait.waiter]) members.push_back(wait.waiter);
        open[wait.waiter] = false;
      }
    }
    if (members.size() > 1) circles.push_back(std::move(members));
  }
  return circles;
}

}  // namespace braid::cli::why
