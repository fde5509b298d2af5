// The side channel between two processes, which stands in for NCCL's bootstrap network.
#pragma once

#include <span>
#include <type_traits>
#include <utility>

#include "cli/driver/comm.h"

namespace braid::cli {

/// Owns a socket. Calls block, and fail the process if the other end has gone.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  Channel(Channel&& other) noexcept : socket_(std::exchange(other.socket_, -1)) {}
  ~Channel() { close(); }

  static std::pair<Channel, Channel> pair();
  int socket() const { return socket_; }
  void close();

  template <typename T>
  void send(const T& value) const {
    static_assert(std::is_trivially_copyable_v<T>);
    write(std::as_bytes(std::span(&value, 1)));
  }

  template <typename T>
  T receive() const {
    T value{};
    require_peer(read(std::as_writable_bytes(std::span(&value, 1))));
    return value;
  }

  template <typename T>
  T swap(const T& value) const {
    send(value);
    return receive<T>();
  }

  /// Returns once the other end has called it too.
  void meet() const { swap('.'); }
  void await_hangup() const;

 private:
  static void require_peer(bool present);
  void write(std::span<const std::byte> bytes) const;
  bool read(Bytes bytes) const;

  int socket_;
};

/// Connects to the process at the other end, which must do the same, in both directions.
CommPair connect_to_peer(Context& context, int device, const Channel& peer);

}  // namespace braid::cli
