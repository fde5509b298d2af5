#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

#include "base/clock.h"
#include "base/own_socket.h"
#include "base/poller.h"
#include "base/port_range.h"
#include "core/session/handle.h"
#include "core/stream_acceptor.h"

namespace braid::control {

/// The listening port of the process, on each address that some context uses. It reads a caller's first bytes, and
/// hands the socket on. One that names no context and no expected stream is dropped in silence.
class Acceptor final : public StreamAcceptor {
 public:
  class Callers {
   public:
    virtual void on_call(OwnSocket socket, const Handshake& handshake) = 0;

   protected:
    ~Callers() = default;
  };

  /// Its ids in the poller have this bit.
  static constexpr uint64_t kIdBit = uint64_t{1} << 63;

  /// A caller has `patience` to say who it is.
  Acceptor(Poller& poller, Callers& callers, Duration patience, const std::optional<PortRange>& ports)
      : poller_(poller), callers_(callers), patience_(patience), ports_(ports) {}

  // Any thread may call these.
  SocketAddress address_on(const OwnAddress& own) override;
  void answer_by(const IpAddress& ip, const std::string& nic) override;
  void expect(uint64_t token, Taker& taker) override;
  void forget(uint64_t token) noexcept override;

  // Only the control thread calls these.
  void on_ready(uint64_t id, Time now);
  /// Drops callers that have said too little for too long, and tries again to accept where that has failed.
  void maintain(Time now);

 private:
  struct Listening {
    OwnAddress address;
    uint16_t port;
    OwnSocket socket;
    bool paused = false;
  };
  struct Caller {
    OwnSocket socket;
    Time deadline;
    std::array<std::byte, sizeof(Handshake)> first_bytes{};
    size_t length = 0;
  };

  static constexpr uint64_t kCallerBit = uint64_t{1} << 62;

  void add(const OwnAddress& address, uint16_t port, OwnSocket socket);
  void accept_some(size_t index, Time now);
  /// Returns whether the caller has yet to say more.
  static bool read(Caller& caller);
  void hand_on(Caller& caller);

  Poller& poller_;
  Callers& callers_;
  Duration patience_;
  std::optional<PortRange> ports_;
  std::mutex mutex_;  ///< For the next two.
  std::deque<Listening> listening_;
  std::unordered_map<uint64_t, Taker*> takers_;
  std::map<uint64_t, Caller> waiting_;  ///< By id, so the oldest comes first.
  uint64_t last_caller_ = 0;
  bool paused_ = false;
  bool warned_ = false;
};

}  // namespace braid::control
