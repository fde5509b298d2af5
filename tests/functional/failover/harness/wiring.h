// Two network namespaces, the rails between them, and what can go wrong with a rail.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace braid::test {

enum Side { kEast, kWest };
inline constexpr std::array kSides{kEast, kWest};

constexpr const char* name_of(Side side) { return side == kEast ? "east" : "west"; }
constexpr Side other(Side side) { return side == kEast ? kWest : kEast; }

/// Packets are lost as they arrive, so that their sender learns nothing.
enum class Cut { down_at_east, loses_eastward, loses_westward, loses_all, down_at_west, loses_some, loses_large };

const char* name_of(Cut cut);

/// It has no name, so it ends with its last process. Calls move this process into it.
class NetworkNamespace {
 public:
  explicit NetworkNamespace(std::string host);

  const std::string& host() const { return host_; }
  /// For `ip link ... netns`.
  std::string path() const;
  void enter() const;
  /// Takes its host's name too.
  void settle() const;
  void shell(const std::string& command) const;
  /// braid takes no NIC without a carrier, which the kernel may take a second to see.
  void await_carrier(const std::string& nic) const;

 private:
  std::string host_;
  Descriptor space_;
};

/// By a NIC of the namespace that this process is in.
uint64_t bytes_received_by(const std::string& nic);

/// Rail n is a veth pair on a subnet of its own, whose NICs are both named "rail<n>".
class Wiring {
 public:
  struct Socket {
    uint32_t address = 0;  ///< In network order.
    uint16_t port = 0;
    uint16_t remote_port = 0;  ///< 0 if it listens.
  };

  /// Whether this machine has the tools, and lets us use them.
  static bool possible() noexcept;
  static std::string address(Side side, int rail);

  /// `crossed` numbers the west's NICs backwards.
  Wiring(int rails, bool crossed);

  const NetworkNamespace& space(Side side) const { return namespaces_[side]; }
  void enter(Side side) const { space(side).enter(); }
  void shell(Side side, const std::string& command) const { space(side).shell(command); }
  /// Limits both directions, with a queue that takes `queue_ms` to drain.
  void shape(int rail, double megabits, int queue_ms = 20) const;
  void cut(int rail, Cut cut) const;
  void repair(int rail, Cut cut) const;
  /// Loses every later packet of the TCP connections that exist now, as a firewall does that has timed them out.
  void forget_connections() const;
  std::vector<Socket> sockets(Side side) const;
  uint64_t bytes_received(Side side, int rail) const;
  int rails() const { return rails_; }

 private:
  std::string nic(Side side, int rail) const;
  void set_cut(int rail, Cut cut, bool present) const;

  int rails_;
  bool crossed_;
  std::array<NetworkNamespace, 2> namespaces_{NetworkNamespace(name_of(kEast)), NetworkNamespace(name_of(kWest))};
};

}  // namespace braid::test
