#pragma once

#include <vector>

#include "core/module.h"
#include "host/gpu.h"
#include "ofi/handles.h"
#include "ofi/profile.h"

namespace braid::ofi {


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

  const Profile* profile;
  std::string host;
  Mover mover = Mover::tagged;
  const host::Gpu* gpu = nullptr;  ///< If the NICs can reach its memory.
  bool dmabuf = false;
  bool close_may_block = false;   ///< An endpoint's, for as long as a NIC hangs.
  bool holds_back = false;        ///< Whatever follows a lost message from the same endpoint.
  std::optional<bool> nic_reads;  ///< Whether the provider has the NIC read, if it tells.
  Protocols protocols = profile->protocols;
  std::vector<Option> options;  ///< For every endpoint.
  std::vector<Interface> interfaces;
};

}  // namespace braid::ofi
