#pragma once

#include <vector>

#include "core/limits.h"
#include "standin/fabric/dice.h"

namespace braid::sim {

/// All that will be sent on one connection.
struct Plan {
  struct Message {
    int tag;
    size_t size;
    size_t capacity;
  };

  /// `count` messages of one size and tag, each in a receive of its own.
  static Plan uniform(size_t count, size_t size);
  /// Sizes are chosen around the sender's limits.
  static Plan random(Dice& dice, size_t eager_bytes, size_t chunk_bytes);

  /// Appends a receive, whose messages are sent in the order of its buffers.
  Plan& add(const std::vector<Message>& group);

  std::vector<Message> messages;   ///< In the order of their buffers.
  std::vector<size_t> starts{0};   ///< The first message of each receive, and then the end.
  std::vector<size_t> send_order;  ///< Messages with the same tag keep their order.
  size_t send_window = kMaxSends;  ///< The most requests that are kept open.
  size_t receive_window = kMaxReceives;
};

}  // namespace braid::sim
