#pragma once

#include "ofi/efa/closer.h"
#include "ofi/teardown.h"

namespace braid::ofi::efa {

/// For the fabric `efa`, whose close can block, crash, or leave a receive filling. See releases.h.
class EfaTeardown final : public Teardown {
 public:
  EfaTeardown(const std::shared_ptr<NicEndpoints>& nic, Drain& drain) : Teardown(nic, drain), closer_(nic) {}

  Ending prepare(Endpoint& endpoint) override;
  void close(Endpoint& endpoint, bool abandoned) override;
  void close_all() override;
  bool busy() const override { return closer_.busy(); }
  void wait(Duration patience) override;
  bool waits_for_reads() const override;

 private:
  bool probe_all_peers(Endpoint& endpoint) const;
  void await_retries(Endpoint& endpoint) const;

  Closer closer_;
};

}  // namespace braid::ofi::efa
