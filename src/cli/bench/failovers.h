// What became of the rails during a benchmark. braid survives a dead one, so the figures alone would not tell.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "cli/driver/children.h"
#include "cli/fixed_text.h"

namespace braid::cli {

struct TroubledRail {
  std::string description() const;

  Text<130> from;  ///< Each end is `host/NIC`.
  Text<130> to;
  uint32_t failovers = 0;
  bool down = false;  ///< At the end of a turn.
};

/// Of one end of one turn. It travels as it is.
struct RailReport {
  bool known = false;
  uint32_t count = 0;
  std::array<TroubledRail, 64> rails;
};

struct Failovers {
  void add(const RailReport& report);
  uint64_t total() const;

  std::vector<TroubledRail> rails;
};

/// Reads this process's counters as `braid stats` does, which only another process can. So make it before the plugin
/// is loaded, while it is safe to fork.
class RailReader {
 public:
  RailReader();
  RailReport read() const;

 private:
  Servant reader_;
};

}  // namespace braid::cli
