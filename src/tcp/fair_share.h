#pragma once

#include <optional>

#include "base/clock.h"
#include "base/own_socket.h"

namespace braid::tcp {

/// Divides the CPUs among the processes that move chunks on them, so that no rank's workers crowd out another's.
///
/// While it is busy, a process holds one of a row of abstract socket names, which the kernel frees if it dies. Only
/// processes with the same CPUs and network namespace share a row.
class FairShare {
 public:
  /// For the CPUs of the calling thread. It counts as busy at first.
  explicit FairShare(Time now);

  /// Call it often, with whether chunks have moved since. Returns this process's CPUs whenever it has counted anew.
  std::optional<size_t> update(bool busy, Time now);

 private:
  void claim(Time now);
  size_t count_claims() const;

  size_t cpus_ = 1;
  uint64_t row_ = 0;
  OwnSocket claim_;
  OwnSocket probe_;
  bool claimed_ = false;
  size_t share_ = SIZE_MAX;
  Time busy_at_{};
  Time count_at_{};
};

}  // namespace braid::tcp
