#pragma once

#include <atomic>

#include "base/clock.h"
#include "core/identity.h"

namespace braid::tcp {

/// Keeps streams on their NIC where the routing table would not: of two NICs in one subnet it takes the first, whatever
/// the source address.
///
/// A bound socket receives by no other NIC, and ARP or the peer's routes may send answers to one. So once a bound call
/// has gone unanswered, new streams follow the routing table for some minutes, as NCCL's own always do.
class NicBinding {
 public:
  /// `addresses` are all of the host's.
  NicBinding(const Nic& nic, const std::vector<InterfaceAddress>& addresses);

  /// False where the source address is enough, or where the kernel would drop what bound streams receive.
  bool needed() const { return needed_; }
  OwnAddress source() const { return nic_.own_address(); }
  /// The interface's name, without an alias's suffix.
  const std::string& interface() const { return interface_; }
  /// Binds a socket that is about to call this address, if it should be. Returns whether it did.
  bool bind(int socket, const IpAddress& to) const;
  void on_unanswered(const IpAddress& to);

 private:
  Nic nic_;
  std::string interface_;
  std::vector<IpAddress> own_addresses_;  ///< No NIC leads to these.
  bool needed_ = false;
  std::atomic<Time> unbound_until_{};
};

}  // namespace braid::tcp
