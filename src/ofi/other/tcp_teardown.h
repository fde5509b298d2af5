#pragma once

#include "ofi/teardown.h"

namespace braid::ofi::other {

/// For libfabric's TCP provider. When an endpoint closes, that forgets the calls which it has accepted and whose
/// request has yet to come, as after a cut. Their sockets stay open, and the next event on one crashes it (seen in
/// 2.6). So such calls are ended first.
class TcpTeardown final : public Teardown {
 public:
  using Teardown::Teardown;

  Ending prepare(Endpoint& endpoint) override;
  void close_all() override;

 private:
  void hang_up(const Endpoint& endpoint) const;
};

}  // namespace braid::ofi::other
