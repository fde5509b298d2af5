#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "core/session/device_context.h"
#include "standin/fabric/fabric.h"
#include "standin/fabric/switchboard.h"

namespace braid::sim {

class World;

struct NodeSpec {
  Mover mover = Mover::write;
  size_t nics = 1;
  size_t standbys = 0;
  bool rails = false;  ///< Each NIC has a subnet of its own, and reaches only its like on other nodes.
  uint32_t chunk_bytes = 1024;
  Config config{.eager_bytes = 256,
                .note_ring_bytes = 16 << 10,
                .unexpected_blocks = 16,
                .peer_timeout = std::chrono::seconds(120)};
  bool measures_writes = false;
  uint32_t mtu = 0;
  std::span<const Nic> described;  ///< If there are any, they are the NICs.
};

/// Standbys are numbered after the device's own NICs.
IpAddress address_of(size_t node, size_t nic);

/// Marks the time for which Node::in_core holds.
struct InCore {
  InCore();
  ~InCore();
};

/// One process: a context, called in the same way as abi::Engine calls it.
class Node {
 public:
  Node(World& world, size_t index, const NodeSpec& spec);

  Listener& listen(Handle& handle);
  Sender* connect(const Handle& handle);
  Receiver* accept(Listener& listener);
  Request* send(Sender& sender, std::span<std::byte> message, int tag, const Region* region);
  Request* receive(Receiver& receiver, std::span<const Receiver::Posted> group);
  bool test(Request& request, int* sizes);
  /// The control thread's visit, if one is due.
  void visit();

  /// The context, with its clock set.
  DeviceContext& enter();
  bool alive() const { return context_.has_value(); }
  void kill() { context_.reset(); }
  /// Whether a data call or the control thread is inside the core of some node.
  static bool in_core();

  bool stopped = false;  ///< The control thread does not run.

 private:
  template <class Post>
  Request* post(Connection& connection, Post attempt);

  struct Context final : DeviceContext {
    Context(World& world, const Identity& identity, const NodeSpec& spec);
    bool pause() override;
    Fabric& fabric;
  };

  World& world_;
  std::optional<Context> context_;
  Time next_visit_{};
};

/// Nodes, what joins them, and a virtual clock.
class World {
 public:
  explicit World(uint64_t seed = 1) : dice(seed) {}

  Node& add_node(const NodeSpec& spec) { return nodes.emplace_back(*this, nodes.size(), spec); }
  /// Moves the clock, the fabric and the control threads. Time passes faster while nothing is on its way.
  void step();

  Dice dice;
  Time now{};
  Cuts cuts;
  Fabric fabric{dice, cuts};
  Switchboard switchboard{dice, now, cuts};
  std::deque<Node> nodes;
};

}  // namespace braid::sim
