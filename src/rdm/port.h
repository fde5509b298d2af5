#pragma once

#include <deque>
#include <unordered_map>

#include "rdm/site.h"

namespace braid::rdm {

class RdmPath;

struct RdmRegion final : Region {
  std::array<std::shared_ptr<fid_mr>, kMaxNics> registrations;
  std::array<void*, kMaxNics> descriptors{};
};

/// Its endpoints serve all its peers, as a Slingshot NIC has only a few hundred.
class RdmPort final : public Port {
 public:
  RdmPort(const Offer& offer, const std::vector<const Interface*>& interfaces, uint32_t traffic_class,
          const Tuning& tuning);

  std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) override;
  std::unique_ptr<Region> register_memory(const Memory& memory) override;
  void poll(Arrivals& arrivals) override;
  void glance(Arrivals& arrivals) override;
  bool flush(size_t nic, const Region& region, const std::byte* byte, FlushMark& mark) override;

  // For its paths.
  PathId enrol(RdmPath& path, Site& site);
  void strike(PathId path, Site& site);
  /// Cancels the receives of a path, or with 0 of all, and waits a moment for its posts to end. Returns whether they
  /// did.
  bool drain(Endpoint& endpoint, PathId path);
  /// Drains an endpoint and closes it, which fails every path on it.
  void retire(Site& site, Endpoint& endpoint);

 private:
  void take_in(size_t nic, Endpoint& endpoint, Arrivals& arrivals);
  void handle(size_t nic, const Endpoint& endpoint, const Event& event, Arrivals& arrivals);
  RdmPath* find(PathId path) const;

  std::deque<Site> sites_;
  std::unordered_map<PathId, RdmPath*> paths_;
  Time gave_up_at_{};
  Time fill_gave_up_at_{};
  Duration quiet_time_;  ///< How long a drain waits for any sign of progress.
  Duration fill_time_;   ///< How long it waits for a receive that closing its endpoint would not stop.
};

}  // namespace braid::rdm
