#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/own_socket.h"
#include "core/session/handle.h"

namespace braid::control {

/// A TCP connection between two processes, which carries the frames of several control links.
///
/// It starts with the bare Handshake of its link 0, as that is all that other wire versions understand.
class FramedSocket {
 public:
  /// `leave` closes a link whose context ends.
  enum class Kind : uint32_t { open, packet, close, leave };
  struct Frame {
    Kind kind;
    uint32_t link;
    std::string_view body;  ///< A Handshake, a packet as the codec writes it, or nothing.
  };

  explicit FramedSocket(OwnSocket socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  void add(const Frame& frame);
  void add_first(const Handshake& handshake) { unsent_ += bytes_of(handshake); }
  static std::string_view bytes_of(const Handshake& handshake) {
    return {reinterpret_cast<const char*>(&handshake), sizeof handshake};
  }
  /// Sends as much as the socket takes. An error is left for `read` to find, so that the peer's last words come first.
  void write();
  uint64_t added() const { return sent_ + unsent_.size(); }
  /// How many of those bytes the other host has. 0 if the kernel does not tell.
  uint64_t acknowledged() const;
  /// Takes in all that has come. Returns whether anything had.
  bool read();
  /// The next whole frame, which is valid until the next read.
  std::optional<Frame> next();

  /// `error` is an errno value, or 0 for an orderly close.
  void fail(int error);
  void fail(const char* cause) { failure_ = cause; }
  /// Empty while it works.
  const std::string& failure() const { return failure_; }
  /// Whether the other host ended it.
  bool refused() const { return refused_; }

 private:
  struct Header {
    Kind kind;
    uint32_t link;
    uint32_t length;
  };

  OwnSocket socket_;
  uint64_t sent_ = 0;
  std::string unsent_;
  std::string unread_;
  size_t taken_ = 0;  ///< Of unread_.
  std::string failure_;
  bool refused_ = false;
};

}  // namespace braid::control
