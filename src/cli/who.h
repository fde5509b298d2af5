#pragma once

#include "base/format.h"
#include "stats/origin.h"

namespace braid::cli {

/// "rank 3 (gpu12, pid 4411)", as far as it is known.
inline std::string name_of(const stats::Who& who) {
  const std::string place = who.host.text() + (who.pid != 0 ? formatted(", pid {}", who.pid) : "");
  return who.rank != stats::kNoRank ? formatted("rank {} ({})", who.rank, place) : place;
}

}  // namespace braid::cli
