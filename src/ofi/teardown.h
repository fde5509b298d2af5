#pragma once

#include <list>

#include "ofi/drain.h"

namespace braid::ofi {

/// How long a receive may go on after its endpoint has been retired.
enum class Doubt : uint8_t { none, until_closed, for_ever };

/// Empties and closes the endpoints of one NIC. This is the way that libfabric documents; providers need more.
class Teardown {
 public:
  /// What becomes of an endpoint that is retired.
  struct Ending {
    bool abandoned;
    Doubt doubt;
  };

  Teardown(std::shared_ptr<NicEndpoints> nic, Drain& drain);
  virtual ~Teardown();
  Teardown(const Teardown&) = delete;
  Teardown& operator=(const Teardown&) = delete;

  /// Ends what posts it can.
  virtual Ending prepare(Endpoint& endpoint);
  virtual void close(Endpoint& endpoint, bool abandoned);
  /// The transport ends. Whatever this leaves open is closed with the NIC.
  virtual void close_all() {}
  /// Whether a close goes on in the background, during which the NIC's endpoints are frozen.
  virtual bool busy() const { return false; }
  /// Waits until that has ended, or has lasted this long.
  virtual void wait(Duration /*patience*/) {}
  /// Whether a close would wait for the NIC to end its reads from a peer.
  virtual bool waits_for_reads() const { return false; }

 protected:
  /// For an endpoint that is not safe to close. It and its domain last as long as the process.
  void abandon(Endpoint::Handles endpoint) noexcept;

  std::shared_ptr<NicEndpoints> nic_;
  Drain& drain_;

 private:
  struct Abandoned;

  std::unique_ptr<Abandoned> unused_;  ///< Made in advance, as there may be no memory when it is needed.
  Abandoned* abandoned_;
};

}  // namespace braid::ofi
