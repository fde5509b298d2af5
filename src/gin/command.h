// What one-sided transfers put on the wire. Each rank has two connections to each rank that it talks to: one carries
// commands, and the other their payloads, in the same order. The core delivers each message once, whatever path fails.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "core/limits.h"

namespace braid::gin {

/// Both ends rely on all in this file.
constexpr uint32_t kCommandVersion = 2;

/// A transfer is cut into pieces, so that either end can stage it through buffers of this size.
constexpr size_t kPieceBytes = 512 << 10;
constexpr size_t kMaxPieces = kMaxReceives;  ///< Under way between two ranks, in one direction.
constexpr size_t kMaxGets = 16;              ///< Gets under way between two ranks, in one direction.
/// Receives that stay posted for commands. Few, because on some fabrics each holds a place in a queue that all peers
/// share. Closing one that is open would take a fence, so a rank that leaves, and then its peer, fill them all.
constexpr size_t kStandingReceives = 8;

/// Windows are registered collectively, so their count names them on every rank. 0 is none.
using WindowId = uint64_t;

struct Place {
  WindowId window = 0;
  uint64_t offset = 0;
};

struct Command {
  enum class Kind : uint16_t { put, get, answer, loss, leave };

  Kind kind = Kind::put;
  uint16_t last = 0;    ///< Whether this piece ends its transfer.
  uint32_t length = 0;  ///< Of its payload. With 0, none is sent.
  Place place;          ///< Where the payload goes, or what a get reads.
  Place then;           ///< A put's signal, or where a get's answer goes.
  uint64_t amount = 0;  ///< What the signal adds, the bytes of the get, or the rank that was lost.
};

/// The first message of each connection.
struct Hello {
  enum Role : uint32_t { commands, payloads, roles };

  uint32_t version = kCommandVersion;
  uint32_t ranks = 0;
  uint32_t rank = 0;
  uint32_t role = commands;
};

template <class Message>
std::span<std::byte> bytes_of(Message& message) {
  static_assert(std::has_unique_object_representations_v<Message>);
  return std::as_writable_bytes(std::span(&message, 1));
}

}  // namespace braid::gin
