#include "unit/sim/team.h"

#include <algorithm>
#include <numeric>

namespace braid::sim {

gin::Operation& Member::put(uint32_t rank, gin::Spot from, gin::Spot to, size_t size, gin::Spot signal, uint64_t add) {
  open.reserve(open.size() + 1);
  const InCore inside;
  return *open.emplace_back(&submitter->put(rank, from, to, size, signal, add));
}

gin::Operation& Member::get(uint32_t rank, gin::Spot from, gin::Spot to, size_t size) {
  open.reserve(open.size() + 1);
  const InCore inside;
  return *open.emplace_back(&submitter->get(rank, from, to, size));
}

void Member::poll() {
  if (stopped || group == nullptr) return;
  node.enter();
  if (proxy.connecting()) proxy.connect();
  const InCore inside;
  proxy.progress();
  std::erase_if(open, [&](gin::Operation* operation) {
    if (operation->done() && on_done) on_done(*operation);
    return gin::SubmitQueue::finish(*operation);
  });
}

Team::Team(World& world, std::vector<size_t> nodes, LateGpu* gpu) : world_(world) {
  world.fabric.lends_regions = true;
  if (nodes.empty()) {
    nodes.resize(world.nodes.size());
    std::iota(nodes.begin(), nodes.end(), 0);
  }
  std::vector<Handle> handles(nodes.size());
  std::vector<Listener*> listeners;
  for (const size_t node : nodes) {
    listeners.push_back(&world.nodes[node].listen(handles[members_.size()]));
    members_.emplace_back(world.nodes[node], gpu != nullptr ? *gpu : gpus.emplace_back(world.dice));
  }
  for (uint32_t rank = 0; rank < size(); ++rank)
    members_[rank].group = &members_[rank].proxy.open(*listeners[rank], handles, rank);
  run_until([&] {
    return std::ranges::count_if(members_, [](Member& member) { return member.proxy.meet(*member.group); }) ==
           std::ssize(members_);
  });
  for (uint32_t rank = 0; rank < size(); ++rank) {
    Member& member = members_[rank];
    member.submitter.emplace(member.proxy, *member.group, 1);
  }
}

Team::~Team() {
  for (Member& member : members_)
    if (member.group != nullptr) member.proxy.close(*member.group);
}

Share* Team::add_share(size_t rank, size_t bytes, bool on_gpu) {
  Member& member = members_[rank];
  Share& share = member.shares.emplace_back(Share{std::vector<std::byte>(bytes)});
  share.window = &member.group->windows().add(member.proxy.make_window({.bytes = share.memory, .on_gpu = on_gpu}));
  return &share;
}

std::vector<Share*> Team::add_window(size_t bytes, bool on_gpu) {
  std::vector<Share*> shares(size());
  for (size_t rank = 0; rank < size(); ++rank) shares[rank] = add_share(rank, bytes, on_gpu);
  return shares;
}

void Team::step() {
  world_.step();
  for (LateGpu& gpu : gpus) gpu.step();
  for (Member& member : members_) member.poll();
}

void Team::run_until(const std::function<bool()>& holds) {
  for (const Time deadline = world_.now + std::chrono::seconds(200); !holds(); step())
    require(world_.now < deadline, "what the test waits for never happens");
}

void Team::finish() {
  const auto idle = [](Member& member) {
    return member.group == nullptr || (member.open.empty() && member.group->idle());
  };
  run_until([&] { return world_.fabric.idle() && std::ranges::all_of(members_, idle); });
}

}  // namespace braid::sim
