#pragma once

#include <deque>
#include <list>
#include <map>

#include "core/session/peer.h"
#include "core/transfer/receiver.h"
#include "core/transfer/sender.h"

namespace braid {

class DeviceContext;

struct Listener {
  DeviceContext* context = nullptr;
  uint64_t token = 0;
  const void* owner = nullptr;  ///< See Connection::owner.
  std::deque<Receiver*> arrived;
  std::optional<Error> failure;
  std::optional<Time> warn_at;
  Time check_at{};  ///< When to check next for a lack of descriptors or memory.
};

/// One communicator's share of one device: its listeners, connections and peers.
///
/// It does no I/O and reads no clock. It acts through its transport and its control links, and is told the time, so the
/// same code runs on a fabric and in the simulator. The caller keeps two threads from entering it at once, except that
/// data calls may run while the transport blocks, and during `pause`.
class DeviceContext : public Local, ControlEvents, PeerEvents {
 public:
  DeviceContext(Identity identity, const Config& config, std::unique_ptr<Transport> transport,
                std::unique_ptr<Control> control);
  virtual ~DeviceContext();

  static DeviceContext& of(const Connection& connection) { return static_cast<DeviceContext&>(connection.local()); }

  // Setting up and closing.
  Listener& listen(Handle& handle, const void* owner = nullptr);
  /// These two return null until the connection is ready, and throw if it never will be.
  Sender* connect(const Handle& handle, const void* owner = nullptr);
  Receiver* accept(Listener& listener);
  void close(Listener& listener);
  void close(Connection& connection);
  /// Given an owner, it closes only that communicator's listeners and connections.
  void close_all(const void* owner = nullptr);
  /// Has all peers stop sending to it. They have once `awaits_receipt` is false.
  void leave();
  /// Closes every path, so that no memory is touched any more. Whatever is open, or is opened later, gets the error.
  void shut_down(const Error& error) noexcept;
  /// Whether no listener or connection is open, or being made.
  bool unused() const { return listeners_.empty() && connections.empty(); }

  // The data path.
  void set_time(Time now) { now_ = now; }
  /// Posts what is waiting and takes in what has come.
  void poll();
  /// The same, but this connection's peer comes first, however many others there are.
  void poll(Connection& connection);
  /// Reads the frames of this connection's peer, where that needs no poll.
  static void expect_frames(const Connection& connection) { peer_of(connection).expect_frames(); }
  /// Does the little that a connection needs if the context has been polled since its last call, and says so. A caller
  /// that goes round many connections then polls only for a few of them.
  bool shares_poll(Connection& connection) {
    if (std::exchange(connection.polls_seen, polls_) == polls_ || shares_left_ == 0) return false;
    --shares_left_;
    peer_of(connection).expect();
    return posting.empty();
  }
  /// Starts newly posted work. Unless it is `alone`, its notes may gather until the next poll.
  void start(Connection& connection, bool alone = false) {
    connection.polls_seen = polls_;
    peer_of(connection).posted_at = now_;
    pump(peer_of(connection), alone || config().gather_time == Duration());
  }

  /// Everything else: control messages, repairs and deadlines. It polls too. Returns how long it can be left alone.
  Duration serve();

  /// These two are true if they are for any peer.
  bool has_undelivered() const;
  bool awaits_receipt() const;
  /// Whether a request is open, or one has been given up since the last small message was sent.
  bool aborted() const;

  std::list<Peer>& peers() { return peers_; }
  /// How many peers have come or gone.
  uint64_t peer_changes() const { return peer_changes_; }

 protected:
  /// `serve` has polled, and begins with its control messages and ticks.
  virtual void begin_steps() {}
  /// Comes between the steps of `serve`. Returns false to end it early.
  virtual bool pause() { return true; }
  Control& control() const { return *links_.control; }

 private:
  void on_handshake(LinkId link, const Handshake& handshake) override;
  void on_connected(LinkId link) override;
  void on_packet(LinkId link, const ControlPacket& packet) override;
  void on_checked(LinkId link, bool delivered) override;
  void on_closed(LinkId link, const std::string& cause, LinkEnd how) override;
  Receiver& admit(Peer& peer, const message::Connect& connect) override;
  void on_peer_closed(Peer& peer) override;

  static Peer& peer_of(const Connection& connection) { return static_cast<Peer&>(connection.remote()); }
  void pump(Peer& peer, bool flush) {
    if (!decltype(posting)::listed(peer)) return;
    decltype(posting)::remove(peer);
    if (peer.pump(flush)) posting.add(peer);
  }
  void pump_others();
  /// Returns whether a peer was due.
  bool tick_one();
  void raise_failure() const;
  Peer* owner_of(LinkId link) const;
  Peer* live_peer(uint64_t id);
  Peer& add_peer(const Handshake& from);

  ControlLinks links_;
  Time served_{};
  size_t shares_left_ = 0;
  uint64_t polls_ = 0;  ///< Counts those of connections.
  std::optional<Error> failure_;
  bool leaving_ = false;
  std::list<Peer> peers_;
  std::map<uint64_t, Peer*> peers_by_id_;
  /// The sessions of the last peers that were given up. The network may still hold a first call of theirs.
  FixedQueue<uint64_t, 64> given_up_;
  uint32_t peers_made_ = 0;
  uint64_t peer_changes_ = 0;
  std::map<uint64_t, Listener> listeners_;
  std::map<uint64_t, Sender*> connecting_;  ///< By the listener's token.
};

}  // namespace braid
