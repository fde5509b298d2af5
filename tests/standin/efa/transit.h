// Work that is taking its time on the wire of tests/standin/track.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "standin/efa/objects.h"
#include "standin/track/client.h"

namespace braid::efa_device {

/// Of a NIC of this process's host. 0 without a track.
uint32_t port_on_track(uint32_t nic);

class Transits {
 public:
  /// Null without a track.
  static std::unique_ptr<Transits> make();
  explicit Transits(uint32_t queue) : queue_(queue), arrivals_(standin::track::shared().completion_queues[queue]) {}

  void start(std::vector<Work>& batch);
  void drop(const QueuePair& queue_pair);
  bool any_arrived() const { return arrivals_.count() > 0; }
  void take_arrived(std::list<Work>& into);

 private:
  uint32_t queue_;
  standin::track::Completions& arrivals_;
  standin::SpinLock lock_;
  std::map<uint64_t, Work> works_;
  uint64_t last_ = 0;
};

}  // namespace braid::efa_device
