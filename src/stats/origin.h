#pragma once

#include <array>
#include <cstdint>

#include "base/fixed_name.h"

namespace braid::stats {

using Name = FixedName<64>;

constexpr int32_t kNoRank = -1;
constexpr size_t kMostNics = 8;

/// A station, as an operator knows it.
struct Who {
  Name host;
  FixedName<128> device;
  int32_t pid = 0;         ///< As the process itself sees it.
  int32_t rank = kNoRank;  ///< As its launcher numbers the job's processes.
};

/// What heads a station's snapshots and its trace. It is part of the format of both.
struct Origin {
  Who who;
  Name job;
  FixedName<16> backend;
  uint64_t communicator = 0;  ///< NCCL's hash of it. 0 before ABI v11.
  uint32_t station = 0;       ///< Counts the stations of the process.
  uint32_t nic_count = 0;
  uint32_t own_nic_count = 0;  ///< The rest are standbys.
  uint32_t alias = 0;          ///< What its peers' traces call it.
  std::array<Name, kMostNics> nics;
};

}  // namespace braid::stats
