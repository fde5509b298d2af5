#include "standin/efa/transit.h"

namespace braid::efa_device {

namespace track = standin::track;

uint32_t port_on_track(uint32_t nic) {
  if (track::folder().empty()) return 0;
  if (nic >= track::kMostNics) fatal("the track has only " + std::to_string(track::kMostNics) + " NICs for a host");
  return track::port_of(track::own_host(), nic);
}

std::unique_ptr<Transits> Transits::make() {
  if (track::folder().empty()) return nullptr;
  const auto queue = track::claim_completions(track::kMostCompletions);
  if (!queue) fatal("the track has no completion queue left");
  return std::make_unique<Transits>(*queue);
}

// What one queue pair sends to one NIC is a flow. Its number is beyond those of the track's own queue pairs.
void Transits::start(std::vector<Work>& batch) {
  for (Work& work : batch) {
    const uint32_t target = work.to_queue_pair % decltype(Hardware::queue_pairs)::kSize;
    track::Transit transit{0, work.from->state().port, hardware().queue_pairs[target].port, work.length, queue_};
    const bool reads = work.opcode == IBV_WC_RDMA_READ;
    const uint32_t flow = (reads ? 3U : 2U) << 30 | (work.origin.queue_pair * track::kPorts + transit.to_port);
    if (reads) std::swap(transit.from_port, transit.to_port);
    {
      const std::lock_guard lock(lock_);
      transit.id = ++last_;
      works_.emplace(transit.id, std::move(work));
    }
    track::Client::of_this_process().post(track::Command::transit, flow,
                                          [&](track::Command& command) { command.passage = transit; });
  }
}

void Transits::drop(const QueuePair& queue_pair) {
  const std::lock_guard lock(lock_);
  std::erase_if(works_, [&](const auto& entry) { return entry.second.from == &queue_pair; });
}

void Transits::take_arrived(std::list<Work>& into) {
  while (any_arrived()) {
    const std::lock_guard lock(lock_);
    if (auto entry = works_.extract(arrivals_.pop().wr_id)) into.push_back(std::move(entry.mapped()));
  }
}

}  // namespace braid::efa_device
