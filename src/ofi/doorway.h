#pragma once

#include <sys/socket.h>

namespace braid::ofi {

/// The listening socket inside an endpoint of the TCP provider.
///
/// A socket that the provider has accepted, but whose connect request has not come yet, survives the closing of its
/// endpoint. When it next stirs, the provider uses the freed endpoint (1.17 to 2.6). A cut in mid-handshake does that.
/// So the kernel is told to hand over no socket until its request is there, and the door is shut before the last poll.
class Doorway {
 public:
  /// The descriptor that the next new socket will get, unless another thread is quicker.
  static int next_descriptor();

  Doorway() = default;
  /// Finds the socket that listens at `address`, trying `likely` first. Does nothing if there is none.
  Doorway(const sockaddr& address, int likely);

  /// Each socket that was accepted before this is dealt with by the next progress.
  void shut() const;

 private:
  int socket_ = -1;  ///< The provider owns it.
};

}  // namespace braid::ofi
