#pragma once

#include <map>
#include <optional>

#include "base/poller.h"
#include "control/own_socket.h"
#include "core/session/control.h"

namespace braid::control {

/// Control links over TCP. A link starts with the dialler's Handshake; lines of JSON follow in both directions.
class Links final : public Control {
 public:
  /// Listens on each NIC. Whoever dials without naming `context` is dropped in silence.
  Links(uint64_t context, const std::vector<Nic>& nics, Duration timeout);

  /// Readable when poll has something to do.
  int fd() const { return poller_.fd(); }
  /// Callers are refused from now on. No poll may follow.
  void stop_listening() noexcept { listeners_.clear(); }

  std::vector<SocketAddress> addresses() const override { return addresses_; }
  LinkId dial(const std::optional<IpAddress>& source, const SocketAddress& address,
              const Handshake& handshake) override;
  void send(LinkId id, const ControlPacket& packet) override;
  void close(LinkId id) override;
  void poll(ControlEvents& events, Time now) override;

 private:
  struct Link {
    enum class State { dialling, stranger, open };
    State state;
    OwnSocket socket;
    std::string where;  ///< The address dialled, for errors.
    std::string unsent;
    std::string unread;
    std::string failure;
    bool refused = false;
    std::optional<Time> deadline;

    /// 0 is an orderly close.
    void fail(int error);
  };

  void accept_all(int listener);
  void on_ready(LinkId id, Link& link, ControlEvents& events);
  void write(LinkId id, Link& link);
  static void read(Link& link);
  void deliver(LinkId id, ControlEvents& events);
  void expire(Time now);

  uint64_t context_;
  Duration timeout_;
  Poller poller_;
  std::vector<SocketAddress> addresses_;
  std::vector<OwnSocket> listeners_;  ///< Their ids in the poller are their positions here; links' ids follow.
  std::map<LinkId, Link> links_;
  LinkId next_id_;
  std::vector<LinkId> strangers_;
  std::vector<LinkId> stillborn_;  ///< Dials that failed at once, and so have no event.
  bool warned_ = false;
};

}  // namespace braid::control
