// The fixed limits of the protocol. Changing one that both ends rely on changes the wire version.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>

namespace braid {

constexpr uint16_t kWireVersion = 4;

constexpr size_t kMaxReceives = 32;  ///< Open on one connection.
constexpr size_t kMaxGroup = 8;      ///< Buffers in one receive.
constexpr size_t kMaxSends = kMaxReceives * kMaxGroup;
constexpr size_t kMaxConnections = 1 << 16;   ///< For one context and device.
constexpr size_t kMaxChunks = 64;             ///< In one message.
constexpr size_t kMaxNics = 8;                ///< In one device, with its standbys.
constexpr size_t kMaxRails = 64;              ///< To one peer.
constexpr size_t kMaxPaths = 128;             ///< To one peer.
constexpr size_t kMaxMessageBytes = INT_MAX;  ///< `test` reports sizes as ints.
constexpr size_t kMaxEagerBytes = 64 << 10;
constexpr size_t kMaxFrameBytes = kMaxEagerBytes + 4096;

/// The GPU may read a line of this size as soon as its last word lands, so no cut falls inside one.
constexpr size_t kLineBytes = 128;

/// A bit for each NIC of a transport.
using NicSet = uint32_t;

/// Numbers receives, frames and eager messages. It has 64 bits on the wire too, so it never wraps.
using Sequence = uint64_t;

/// Counts the times that paths were built. Whatever names an earlier epoch is about paths that are gone.
using Epoch = uint64_t;

/// A connection's place in its context's table, plus kMaxConnections for each earlier user of that place.
using ConnectionId = uint64_t;

}  // namespace braid
