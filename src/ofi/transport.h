#pragma once

#include <deque>
#include <unordered_map>

#include "ofi/efa/closer.h"
#include "ofi/efa/redial.h"
#include "ofi/nic_endpoints.h"

namespace braid::ofi {

class OfiPath;

struct OfiRegion final : Region {
  std::array<std::shared_ptr<fid_mr>, kMaxNics> registrations;
  std::array<void*, kMaxNics> descriptors{};
};

/// How long a receive may go on after its endpoint has been retired.
enum class Doubt : uint8_t { none, until_closed, for_ever };

/// Its endpoints serve all its peers, as a Slingshot NIC has only a few hundred.
class OfiTransport final : public Transport {
 public:
  OfiTransport(const Offer& offer, const std::vector<const Interface*>& interfaces, uint32_t traffic_class,
               const Config& config);
  ~OfiTransport() override;

  std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) override;
  std::unique_ptr<Region> register_memory(const Memory& memory) override;
  void poll(Arrivals& arrivals) override;
  void progress(Arrivals& arrivals) override;
  bool flush(size_t nic, const Region& region, const std::byte* byte, FlushMark& mark) override;

  // For its paths.
  PathId enrol(OfiPath& path, NicEndpoints& site);
  void strike(PathId path, NicEndpoints& site);
  efa::Redial& redial(const NicEndpoints& site, fi_addr_t peer) { return redials_[{&site, peer}]; }
  /// Cancels the receives of a path, or with 0 of all, and waits a moment for its posts to end. Returns whether they
  /// did.
  bool drain(Endpoint& endpoint, PathId path);
  /// Drains an endpoint and closes it, which fails every path on it.
  void retire(size_t nic, Endpoint& endpoint);
  /// Gives a close that goes on in the background some more time.
  void await_close(size_t nic);

 private:
  /// What becomes of an endpoint that is retired.
  struct Ending {
    bool abandoned;
    Doubt doubt;
  };

  void await_retries(NicEndpoints& site, Endpoint& endpoint) const;
  Ending prepare_to_close(NicEndpoints& site, Endpoint& endpoint);
  void close(size_t nic, Endpoint& endpoint, bool abandoned);
  /// Keeps a NIC's endpoints frozen for as long as one is closing. Returns whether they can be used.
  bool follow_closer(size_t nic);
  void take_in(size_t nic, Endpoint& endpoint, Arrivals& arrivals);
  void handle(size_t nic, const Endpoint& endpoint, const Event& event, Arrivals& arrivals);
  OfiPath* find(PathId path) const;

  std::vector<std::shared_ptr<NicEndpoints>> sites_;
  std::deque<efa::Closer> closers_;  ///< One for each site.
  std::unordered_map<PathId, OfiPath*> paths_;
  std::map<std::pair<const NicEndpoints*, fi_addr_t>, efa::Redial> redials_;
  Time gave_up_at_{};
  Time fill_gave_up_at_{};
  Duration quiet_time_;  ///< How long a drain waits for any sign of progress.
  Duration fill_time_;   ///< How long it waits for a receive that closing its endpoint would not stop.
};

}  // namespace braid::ofi
