#pragma once

#include <rdma/fi_domain.h>

#include <array>
#include <span>

#include "ofi/handles.h"
#include "tcp/operation.h"

namespace braid::ofi {

/// All NICs as one lane sees them. The provider makes progress by domain, so all its endpoints share one queue.
///
/// On TCP an endpoint's source address picks the NIC, whatever its domain. A domain for each NIC would cost a system
/// call in every poll, and on libfabric 2.x 17 MiB, even for a standby that is never used.
class Domain {
 public:
  using Batch = std::array<Completion, 32>;

  /// Waking a sleeper costs something on each completion, so only a domain that is slept on is `waitable`.
  Domain(fi_info& info, bool waitable);

  fid_domain* get() const { return domain_.get(); }
  fid_cq* queue() const { return queue_.get(); }
  /// Signals an edge whenever there is new work for read.
  int wait_fd() const;

  Owned<fid_mr> register_memory(std::span<std::byte> memory, uint64_t key);
  /// Unlike a read, it does so even when completions are waiting.
  void make_progress() { fi_cq_read(queue_.get(), nullptr, 0); }
  /// Makes progress and returns how many completions it stored. `more` says whether others may be left.
  size_t read(Batch& batch, bool& more);

 private:
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_cq> queue_;
};

}  // namespace braid::ofi
