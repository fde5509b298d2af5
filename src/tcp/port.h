#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "tcp/discovery.h"
#include "tcp/socket_counts.h"
#include "tcp/worker.h"

namespace braid::ofi {

class OfiPath;

using Workers = std::deque<Worker>;

/// Notes use the port's own lane, on the caller's thread. Chunks use the workers' lanes, if there are workers.
class OfiPort final : public Transport {
 public:
  OfiPort(const std::vector<const Interface*>& interfaces, Mover mover, int traffic_class,
          std::shared_ptr<Workers> workers);
  ~OfiPort() override;

  std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) override;
  std::unique_ptr<Region> register_memory(const Memory& wanted) override;
  void poll(Arrivals& arrivals) override { take_in(std::unique_lock(lane_.lock()), arrivals); }
  void progress(Arrivals& arrivals) override { take_in(std::unique_lock(lane_.lock(), std::try_to_lock), arrivals); }

 private:
  friend class OfiPath;

  void leave_workers();

  /// The port's own lane is polled if `lock` holds it. A thread that registers memory may have it instead.
  void take_in(std::unique_lock<ProgressLock> lock, Arrivals& arrivals);

  std::vector<Owned<fi_info>> infos_;  ///< For each NIC, with this port's traffic class.
  Mover mover_;
  std::shared_ptr<Workers> workers_;
  std::deque<Channel> channels_;  ///< One for each worker.
  SocketCounts counts_;
  Inbox inbox_;
  Lane lane_;
  std::unordered_map<EndpointId, OfiPath*> paths_;
};

}  // namespace braid::ofi
