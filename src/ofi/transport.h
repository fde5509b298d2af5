#pragma once

#include <unordered_map>

#include "ofi/redial.h"
#include "ofi/teardown.h"

namespace braid::ofi {

class OfiPath;

struct OfiRegion final : Region {
  std::array<std::shared_ptr<fid_mr>, kMaxNics> registrations;
  std::array<void*, kMaxNics> descriptors{};
};

/// Its endpoints serve all its peers, as a NIC may have only a few hundred.
class OfiTransport final : public Transport {
 public:
  OfiTransport(const Offer& offer, const std::vector<const Interface*>& interfaces, uint32_t traffic_class,
               const Config& config, ProgressLock& lock);
  ~OfiTransport() override;

  std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) override;
  std::unique_ptr<Region> register_memory(const Memory& memory) override;
  void poll(Arrivals& arrivals) override;
  void progress(Arrivals& arrivals) override;
  bool flush(size_t nic, const Region& region, const std::byte* byte, FlushMark& mark) override;

  // For its paths.
  PathId add_path(OfiPath& path, NicEndpoints& endpoints);
  void remove_path(PathId path, NicEndpoints& endpoints);
  Redial& redial(const NicEndpoints& endpoints, fi_addr_t peer) { return redials_[{&endpoints, peer}]; }
  Drain& drain() { return drain_; }
  const Teardown& teardown(size_t nic) const { return *teardowns_[nic]; }
  /// Drains an endpoint and closes it, which fails every path on it.
  void retire(size_t nic, Endpoint& endpoint);
  /// Closes the endpoints that take writes, which fences and fails every path on them.
  void stop_writes();
  /// Gives a close that goes on in the background some more time.
  void await_close(size_t nic);

 private:
  /// Keeps a NIC's endpoints frozen for as long as one is closing. Returns whether they can be used.
  bool follow_closer(size_t nic);
  /// Takes every path off an endpoint that is about to close, and fails it.
  void evict_paths(Endpoint& endpoint);
  /// Returns whether there may be more.
  bool take_batch(size_t nic, Endpoint& endpoint, Arrivals& arrivals);
  void handle(size_t nic, const Endpoint& endpoint, const Event& event, Arrivals& arrivals);
  OfiPath* find(PathId path) const;

  std::vector<std::shared_ptr<NicEndpoints>> nics_;
  Drain drain_;
  std::vector<std::unique_ptr<Teardown>> teardowns_;  ///< One for each NIC.
  std::unordered_map<PathId, OfiPath*> paths_;
  std::map<std::pair<const NicEndpoints*, fi_addr_t>, Redial> redials_;
};

}  // namespace braid::ofi
