#include "unit/sim/world.h"

namespace braid::sim {
namespace {

using namespace std::chrono_literals;

bool inside_core = false;

std::vector<Nic> make_nics(size_t node, const NodeSpec& spec) {
  std::vector<Nic> nics(spec.described.begin(), spec.described.end());
  nics.reserve(spec.nics + spec.standbys);
  for (size_t i = nics.size(); i < spec.nics + spec.standbys; ++i)
    nics.push_back(
        {.name = formatted("eth{}", i), .ip = address_of(node, i), .prefix = spec.rails ? 112 : 104, .mtu = spec.mtu});
  return nics;
}

}  // namespace

InCore::InCore() { inside_core = true; }
InCore::~InCore() { inside_core = false; }

IpAddress address_of(size_t node, size_t nic) {
  const auto byte = [](size_t value) { return static_cast<uint8_t>(value); };
  return {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, byte(nic), byte((node + 1) >> 8), byte(node + 1)};
}

Node::Node(World& world, size_t index, const NodeSpec& spec) : world_(world) {
  const Identity identity{.id = world.dice.next(),
                          .host = formatted("host{}", index),
                          .device = "eth",
                          .backend = "sim",
                          .mover = spec.mover,
                          .chunk_bytes = spec.chunk_bytes,
                          .nics = make_nics(index, spec),
                          .standbys = spec.standbys,
                          .measures_writes = spec.measures_writes};
  context_.emplace(world, identity, spec);
}

Node::Context::Context(World& world, const Identity& identity, const NodeSpec& spec)
    : DeviceContext(identity, spec.config, world.fabric.open_transport(identity.nics, spec.mover),
                    world.switchboard.open(identity.id, identity.nics)),
      fabric(world.fabric) {}

bool Node::Context::pause() {
  fabric.meanwhile();
  return true;
}

bool Node::in_core() { return inside_core; }

DeviceContext& Node::enter() {
  context_->set_time(world_.now);
  return *context_;
}

Listener& Node::listen(Handle& handle) { return enter().listen(handle); }

Sender* Node::connect(const Handle& handle) {
  enter().poll();
  return context_->connect(handle);
}

Receiver* Node::accept(Listener& listener) {
  enter().poll();
  return context_->accept(listener);
}

template <class Post>
Request* Node::post(Connection& connection, Post attempt) {
  const InCore inside;
  DeviceContext& context = enter();
  Request* request = attempt();
  if (request == nullptr)
    context.poll(connection);
  else
    context.start(connection);
  return request;
}

Request* Node::send(Sender& sender, std::span<std::byte> message, int tag, const Region* region) {
  return post(sender, [&] { return sender.send(message, tag, region); });
}

Request* Node::receive(Receiver& receiver, std::span<const Receiver::Posted> group) {
  return post(receiver, [&] { return receiver.receive(group); });
}

bool Node::test(Request& request, int* sizes) {
  const InCore inside;
  Connection& connection = *request.connection;
  if (connection.finish(request, sizes)) return true;
  if (!enter().shares_poll(connection)) context_->poll(connection);
  if (connection.finish(request, sizes)) return true;
  connection.raise_failure(request);
  return false;
}

void Node::visit() {
  if (!alive() || stopped) return;
  if (world_.now < next_visit_ && !world_.switchboard.has_mail(context_->identity().id)) return;
  const InCore inside;
  next_visit_ = world_.now + enter().serve();
}

void World::step() {
  now += fabric.idle() && switchboard.idle() ? 4ms : 100us;
  fabric.step();
  for (Node& node : nodes) node.visit();
}

}  // namespace braid::sim
