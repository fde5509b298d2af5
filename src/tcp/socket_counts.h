#pragma once

#include <map>
#include <utility>

#include "base/clock.h"
#include "base/ip_address.h"

namespace braid::ofi {

/// What the kernel knows of TCP streams whose descriptors the provider keeps to itself. On a crawling link a chunk
/// takes many seconds, and this is the only sign that it moves.
class SocketCounts {
 public:
  /// Acknowledged bytes of the streams to this listener. Both give 0 where the kernel does not tell.
  uint64_t sent_to(const SocketAddress& listener) { return look_up(sent_, listener); }
  uint64_t received_at(const SocketAddress& listener) { return look_up(received_, listener); }

 private:
  using Counts = std::map<std::pair<IpAddress, uint16_t>, uint64_t>;

  uint64_t look_up(const Counts& counts, const SocketAddress& address);
  void read(uint8_t family);

  Counts sent_;
  Counts received_;
  Time read_at_{};
};

}  // namespace braid::ofi
