// The two layouts that stay the same in every wire version, so that any two releases can at least name each other.
#pragma once

#include <braid/nccl_net.h>

#include <array>
#include <span>

#include "base/fixed_name.h"
#include "base/ip_address.h"
#include "core/limits.h"

namespace braid {

constexpr uint32_t kMagic = 0x64617262;  // "brad"

/// What `listen` gives NCCL to carry to the other end.
struct Handle {
  uint32_t magic = kMagic;
  uint16_t version = kWireVersion;
  uint16_t address_count = 0;
  uint64_t context = 0;
  uint64_t token = 0;  ///< Names the listener.
  std::array<SocketAddress, 4> addresses{};
  ShortName host;
  uint32_t checksum = 0;

  void write(void* to) const;
  /// Throws if it is not a handle of braid's, or was damaged.
  static Handle read(const void* from);
  std::span<const SocketAddress> control_addresses() const { return {addresses.data(), address_count}; }
};
static_assert(sizeof(Handle) == BRAID_NET_HANDLE_BYTES && std::has_unique_object_representations_v<Handle>);

/// The first bytes on a control link.
struct Handshake {
  uint32_t magic = kMagic;
  uint32_t version = kWireVersion;
  uint64_t to_context = 0;
  uint64_t from_context = 0;
  uint64_t token = 0;
  uint64_t to_session = 0;  ///< 0 until the caller has heard from the other end.
  uint64_t from_session = 0;
  ShortName host;
  uint32_t round = 0;  ///< Grows each time that the caller dials.
};
static_assert(sizeof(Handshake) == 80 && std::has_unique_object_representations_v<Handshake>);

}  // namespace braid
