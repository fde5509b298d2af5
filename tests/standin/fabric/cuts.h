#pragma once

#include <set>
#include <utility>

#include "core/backend.h"

namespace braid::sim {

/// The NICs that silently drop what they send, or what is sent to them. What they hold back arrives after the repair.
class Cuts {
 public:
  enum class Way { out, in, both };
  static constexpr size_t kNarrowBytes = 1500;

  void cut(const IpAddress& nic, Way way = Way::both) {
    if (way != Way::in) mute_.insert(nic);
    if (way != Way::out) deaf_.insert(nic);
  }
  /// The NIC's switch port then drops what is longer than kNarrowBytes.
  void narrow(const IpAddress& nic) { narrow_.insert(nic); }
  void repair(const IpAddress& nic) {
    narrow_.erase(nic);
    mute_.erase(nic);
    deaf_.erase(nic);
  }
  void repair_all() {
    for (std::set<IpAddress>* faults : {&mute_, &deaf_, &narrow_}) faults->clear();
  }

  /// NICs in different subnets reach each other only by a route.
  void add_route(const IpAddress& a, const IpAddress& b) { routes_.insert({{a, b}, {b, a}}); }
  bool leads(const Nic& from, const IpAddress& to) const {
    return same_subnet(from.ip, to, from.prefix) || routes_.contains({from.ip, to});
  }
  bool fits(const IpAddress& from, const IpAddress& to, size_t bytes) const {
    return bytes <= kNarrowBytes || (!narrow_.contains(from) && !narrow_.contains(to));
  }

  bool any() const { return !mute_.empty() || !deaf_.empty(); }
  bool passes(const IpAddress& from, const IpAddress& to) const {
    return from == to || (!mute_.contains(from) && !deaf_.contains(to));
  }

 private:
  std::set<IpAddress> mute_;
  std::set<IpAddress> deaf_;
  std::set<IpAddress> narrow_;
  std::set<std::pair<IpAddress, IpAddress>> routes_;
};

}  // namespace braid::sim
