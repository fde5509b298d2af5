// Which of a port's addresses to use.
#pragma once

#include <optional>
#include <span>

#include "base/ip_address.h"
#include "base/settings.h"

namespace braid::ib {

/// An entry of a port's table that is filled and can be read.
struct Gid {
  int index = 0;
  IpAddress address{};
  bool version2 = false;
};

class GidWishes {
 public:
  explicit GidWishes(const Settings& settings);

  /// The settings that narrow the choice, as they were typed. Empty if none does.
  const std::string& given() const { return given_; }
  /// The best entry of a RoCE port that they allow.
  std::optional<Gid> choose(std::span<const Gid> table) const;

 private:
  std::optional<uint64_t> index_;
  std::optional<bool> ipv4_;
  std::optional<Subnet> range_;
  std::string given_;
};

/// The LID by which other InfiniBand subnets reach a GID's port, or 0.
inline uint16_t floating_lid(const IpAddress& gid) { return static_cast<uint16_t>(gid[4] << 8 | gid[5]); }
inline bool same_infiniband_subnet(const IpAddress& a, const IpAddress& b) { return a[6] == b[6] && a[7] == b[7]; }

}  // namespace braid::ib
