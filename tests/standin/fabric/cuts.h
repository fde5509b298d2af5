#pragma once

#include <set>

#include "base/ip_address.h"

namespace braid::sim {

/// The NICs that silently drop what they send, or what is sent to them. What they hold back arrives after the repair.
class Cuts {
 public:
  enum class Way { out, in, both };

  void cut(const IpAddress& nic, Way way = Way::both) {
    if (way != Way::in) mute_.insert(nic);
    if (way != Way::out) deaf_.insert(nic);
  }
  void repair(const IpAddress& nic) {
    mute_.erase(nic);
    deaf_.erase(nic);
  }
  void repair_all() { *this = {}; }

  bool any() const { return !mute_.empty() || !deaf_.empty(); }
  bool passes(const IpAddress& from, const IpAddress& to) const {
    return from == to || (!mute_.contains(from) && !deaf_.contains(to));
  }

 private:
  std::set<IpAddress> mute_;
  std::set<IpAddress> deaf_;
};

}  // namespace braid::sim
