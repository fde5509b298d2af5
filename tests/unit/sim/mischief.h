#pragma once

#include <map>

#include "unit/sim/world.h"

namespace braid::sim {

/// Fills an empty world with two or three random nodes and hazards, and then breaks paths and cuts NICs.
class Mischief {
 public:
  explicit Mischief(World& world, bool may_kill = true);

  void step();
  size_t cuts() const { return cuts_; }

 private:
  void cut_and_repair();

  World& world_;
  Dice& dice_ = world_.dice;
  size_t faults_left_ = dice_.one_of({0, 3, 20, 20});
  size_t fault_period_ = dice_.one_of({5, 30, 150});
  bool mortal_;
  bool death_due_ = mortal_;
  size_t cuts_left_ = dice_.one_of({0, 1, 3, 8});
  std::multimap<Time, IpAddress> repairs_;
  std::vector<size_t> nic_counts_;
  size_t cuts_ = 0;
};

}  // namespace braid::sim
