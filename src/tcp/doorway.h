#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <vector>

#include "base/ip_address.h"

namespace braid::ofi {

/// The listening socket inside an endpoint of the TCP provider.
///
/// A socket that the provider has accepted, but whose connect request has not come yet, survives the closing of its
/// endpoint. When it next stirs, the provider uses the freed endpoint (1.17 to 2.6). A cut in mid-handshake does that.
/// So the kernel is told to hand over no socket until its request is there, and the door is shut before the last poll.
/// The kernel hands one over all the same if the request was lost and a later segment was not, so those are sought out.
class Doorway {
 public:
  struct Caller {
    int socket = -1;
    ino_t inode = 0;  ///< Tells it from a later socket with the same descriptor.
  };

  /// The descriptor that the next new socket will get, unless another thread is quicker.
  static int next_descriptor();

  Doorway() = default;
  /// Finds the socket that listens at `address`, trying `likely` first. Does nothing if there is none.
  Doorway(const sockaddr& address, int likely);

  /// Each socket that was accepted before this is dealt with by the next progress. `caller_is_in` says that the one
  /// connection which the peer makes has already delivered something. Returns those that have had no answer.
  std::vector<Caller> shut(bool caller_is_in) const;
  /// Call it once the endpoint is closed. 1.17 forgets a socket that ends before its request, without closing it, if
  /// errno happens to be EAGAIN.
  static void close_forgotten(const std::vector<Caller>& unanswered);

 private:
  SocketAddress address_;
  int socket_ = -1;  ///< The provider owns it.
};

}  // namespace braid::ofi
