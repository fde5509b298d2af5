#pragma once

#include <list>

#include "ib/adapter.h"

namespace braid::ib {

/// A port of a verbs device.
struct VerbsNic {
  /// How it can be addressed at the moment.
  struct State {
    ibv_port_attr port;
    int gid_index;
  };

  VerbsNic(Adapter& device, uint8_t number, const Gid& chosen, Nic described, NicFacts known)
      : adapter(device), port(number), gid(chosen), nic(std::move(described)), facts(std::move(known)) {}

  /// Nothing while it is down or has lost its GID. That may come back at another index.
  std::optional<State> state() const;

  Adapter& adapter;
  uint8_t port;
  Gid gid;
  Nic nic;
  NicFacts facts;
  std::atomic<bool> mtu_reported = false;
};

/// The verbs devices of this host that have a usable port.
struct Discovery {
  /// Throws the reason if there is none.
  Discovery(const BackendOptions& options, const Verbs& plain, const Dialect& dialect);

  std::list<Adapter> adapters;
  std::list<VerbsNic> nics;  ///< In the order of their PCI addresses, which like hosts share.
  std::list<VerbsNic> unplugged;
  std::vector<std::string> left_out;  ///< Each with its reason.
  std::vector<std::string> warnings;

 private:
  void add_ports(const GidWishes& wishes, const Settings& settings, bool mrc);
  void add_port(Adapter& adapter, uint8_t port, const GidWishes& wishes, const Settings& settings, bool mrc);
  void check(const Settings& settings);
};

}  // namespace braid::ib
