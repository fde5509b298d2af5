#pragma once

#include <rdma/fi_domain.h>

#include <array>
#include <span>

#include "ofi/handles.h"
#include "ofi/operation.h"

namespace braid::ofi {

/// One NIC as one lane sees it. The provider makes progress by domain, so all its endpoints share one queue.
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
  /// Makes progress and returns how many completions it stored. `more` says whether others may be left.
  size_t read(Batch& batch, bool& more);

 private:
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_cq> queue_;
};

}  // namespace braid::ofi
