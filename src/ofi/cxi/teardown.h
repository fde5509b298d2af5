#pragma once

#include "ofi/teardown.h"

namespace braid::ofi::cxi {

/// The provider ends the process if an endpoint is closed at the wrong moment:
///
/// - While it recovers from a lack of entries in the NIC.
/// - While a message that must be pulled meets a receive. The close frees the sending side first, and the pull needs
///   that unless the NIC makes it by itself.
class CxiTeardown final : public Teardown {
 public:
  using Teardown::Teardown;

  Ending prepare(Endpoint& endpoint) override;
  void close(Endpoint& endpoint, bool abandoned) override;
  void close_all() override;

 private:
  void use_up_receives(Endpoint& anchor) const;
  bool rests(const Endpoint& endpoint) const;
};

}  // namespace braid::ofi::cxi
