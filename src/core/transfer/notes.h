// Notes are the small messages of the data path. They travel in order, several to a frame, and never behind chunks.
#pragma once

#include "core/backend.h"

namespace braid {

enum class NoteKind : uint32_t { grant, ask, size, eager, pace };

struct NoteHeader {
  NoteKind kind;
  uint32_t length;          ///< Of what follows.
  ConnectionId connection;  ///< As the reader knows it.
};

/// Lets the sender fill the buffers of one receive. A GrantedBuffer follows for each, with a key for each NIC.
struct GrantNote {
  static constexpr NoteKind kKind = NoteKind::grant;
  Sequence receive;
  Sequence early_seen;  ///< How many early messages the receiver had seen. It leaves out buffers that they filled.
  Epoch epoch;          ///< Of the paths that a tagged grant names.
};

struct GrantedBuffer {
  uint64_t address;
  uint32_t capacity;
  int32_t tag;
  uint32_t index;
  uint32_t path;
};

/// Turns grants on or off. A stream of small messages needs none, and each would cost as much as the message.
/// From a receiver, it follows the last grant.
struct AskNote {
  static constexpr NoteKind kKind = NoteKind::ask;
  uint64_t wanted;
};

/// The size of a written message that is shorter than its buffer, unless the fabric tells it.
struct SizeNote {
  static constexpr NoteKind kKind = NoteKind::size;
  Sequence receive;
  uint32_t buffer;
  uint32_t size;
};

/// With the tagged mover the receiver picks the rail, but only the sender can tell a slow rail from a late send.
struct PaceNote {
  static constexpr NoteKind kKind = NoteKind::pace;
  Epoch epoch;
  uint64_t path;
  uint64_t nanoseconds_per_mebibyte;  ///< Of that path's rail.
};

/// A small message, whose bytes follow. An early one was sent before its grant: it belongs in the first open buffer
/// with its tag, in `receive` or later. Any other names its buffer.
struct EagerNote {
  static constexpr NoteKind kKind = NoteKind::eager;
  static constexpr uint32_t kEarly = ~uint32_t{0};
  Sequence receive;
  uint32_t buffer;
  int32_t tag;
};

}  // namespace braid
