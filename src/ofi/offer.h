#pragma once

#include <vector>

#include "core/module.h"
#include "host/gpu.h"
#include "ofi/handles.h"
#include "ofi/profile.h"

namespace braid::ofi {

class Provider;

struct Interface {
  Nic nic;
  Owned<fi_info> info;
};

/// What a provider can do on this host, and how braid uses it.
struct Offer {
  struct Option {
    int name;
    bool value;
  };

  bool fences() const { return mover == Mover::tagged || close_stops_writes; }

  const Provider* provider;
  const Profile* profile;
  std::string host;
  Mover mover = Mover::tagged;
  const host::Gpu* gpu = nullptr;  ///< If the NICs can reach its memory.
  bool dmabuf = false;
  std::string provider_name;  ///< For logs.
  /// Whether closing an endpoint stops a receive that has been matched.
  bool close_fences = false;
  /// Whether no write to an endpoint lands once it and its queue have closed without error, and each that has completed
  /// at its sender is then in memory.
  bool close_stops_writes = false;
  /// Whether the provider holds back whatever follows a lost message from the same endpoint, and goes on filling a
  /// receive that has failed.
  bool outlasts_errors = false;
  /// Whether a message that meets no receive is stored and acknowledged if its sender is in the address vector, and
  /// otherwise left in its socket.
  bool stores_for_known_senders = false;
  std::optional<bool> nic_reads;  ///< Whether the provider has the NIC read, if it tells.
  Protocols protocols = profile->protocols;
  std::vector<Option> options;  ///< For every endpoint.
  std::vector<Interface> interfaces;
};

}  // namespace braid::ofi
