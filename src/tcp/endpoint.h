#pragma once

#include <rdma/fi_endpoint.h>

#include "core/backend.h"
#include "tcp/domain.h"
#include "tcp/doorway.h"

namespace braid::ofi {

/// An RDM endpoint that talks to one other. On TCP only closing an endpoint stops a write that is under way, so one
/// that served several peers could not fence one of them without hurting the rest.
class Endpoint {
 public:
  Endpoint(Domain& domain, fi_info& info, EndpointId id);

  PathAddress address() const;
  static SocketAddress listener_of(const PathAddress& address);
  void connect(const PathAddress& peer);
  /// Returns 0, or a negative libfabric error. That is -FI_EAGAIN until both ends have polled enough to connect.
  ssize_t post(const Post& post);
  const Doorway& doorway() const { return doorway_; }

 private:
  EndpointId id_;
  EndpointId peer_id_ = 0;
  fi_addr_t peer_ = FI_ADDR_NOTAVAIL;
  Owned<fid_av> peers_;
  Owned<fid_ep> endpoint_;
  Doorway doorway_;
};

}  // namespace braid::ofi
