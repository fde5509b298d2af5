#pragma once

#include <functional>
#include <list>

#include "gin/submit_queue.h"
#include "standin/gpu/late_copier.h"
#include "unit/sim/world.h"

namespace braid::sim {

/// One rank's part of a window. It starts as zeros.
struct Share {
  gin::Spot at(uint64_t offset) const { return {window, offset}; }
  std::span<std::byte> bytes(size_t offset, size_t size) { return std::span(memory).subspan(offset, size); }
  uint64_t word(size_t offset) const {
    Bytes there = Bytes(memory).subspan(offset);
    return take<uint64_t>(there).value();
  }

  std::vector<std::byte> memory;
  gin::Window* window = nullptr;
};

/// A rank of a one-sided group, called in the same way as abi::GinDriver calls it.
class Member {
 public:
  Member(Node& its_node, LateGpu& gpu) : node(its_node), proxy(node.enter(), gpu, false) {}

  gin::Operation& put(uint32_t rank, gin::Spot from, gin::Spot to, size_t size, gin::Spot signal = {},
                      uint64_t add = 0);
  gin::Operation& get(uint32_t rank, gin::Spot from, gin::Spot to, size_t size);
  /// Makes progress, and frees what is done.
  void poll();

  Node& node;
  std::list<Share> shares;
  gin::Proxy proxy;
  gin::Group* group = nullptr;
  std::optional<gin::SubmitQueue> submitter;
  std::vector<gin::Operation*> open;
  /// Is told of each operation that is done, before it is freed.
  std::function<void(const gin::Operation&)> on_done;
  bool stopped = false;
};

/// One group, with a rank on each of these nodes.
class Team {
 public:
  /// By default each node has one rank, and each rank a GPU of its own. Otherwise all share `gpu`.
  explicit Team(World& world, std::vector<size_t> nodes = {}, LateGpu* gpu = nullptr);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  Member& operator[](size_t rank) { return members_[rank]; }
  size_t size() const { return members_.size(); }

  Share* add_share(size_t rank, size_t bytes, bool on_gpu);
  std::vector<Share*> add_window(size_t bytes, bool on_gpu);

  void step();
  void run_until(const std::function<bool()>& holds);
  void run(Duration duration) {
    run_until([this, end = world_.now + duration] { return world_.now >= end; });
  }
  /// Until no rank has anything left to do.
  void finish();

  std::deque<LateGpu> gpus;

 private:
  World& world_;
  std::deque<Member> members_;
};

}  // namespace braid::sim
