#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "base/log_limit.h"
#include "core/session/counters.h"
#include "core/session/peer.h"
#include "core/transfer/receiver.h"
#include "core/transfer/sender.h"

namespace braid {

struct Listener {
  DeviceContext* context = nullptr;
  uint64_t token = 0;
  std::deque<Receiver*> arrived;
  std::optional<Error> failure;
  std::optional<Time> warn_at;
  Time check_at{};  ///< For a shortage.
};

/// One context's presence on one device: its listeners, connections and peers.
///
/// It does no I/O and reads no clock. It acts through its transport and its control links, and is told the time, so the
/// same code runs on a fabric and in the simulator. The caller keeps two threads from entering it at once.
class DeviceContext : Arrivals, ControlEvents {
 public:
  DeviceContext(Identity identity, const Config& config, std::unique_ptr<Transport> transport,
                std::unique_ptr<Control> control);
  virtual ~DeviceContext();
  DeviceContext(const DeviceContext&) = delete;
  DeviceContext& operator=(const DeviceContext&) = delete;

  // Setting up and closing.
  Listener& listen(Handle& handle);
  /// These two return null until the connection is ready, and throw if it never will be.
  Sender* connect(const Handle& handle);
  Receiver* accept(Listener& listener);
  void close(Listener& listener);
  void close(Connection& connection);
  void close_all();
  /// Closes every path, so that no memory is touched any more. Whatever is open, or is opened later, gets the error.
  void shut_down(const Error& error) noexcept;
  /// Whether no listener or connection is open, or being made.
  bool unused() const { return listeners_.empty() && free_places_.size() + barred_places_ == table_.size(); }

  // Making progress.
  void set_time(Time now) { now_ = now; }
  /// The data path: posts what is waiting and takes in what has come.
  void poll();
  /// Starts newly posted work, but may let notes gather until the next poll.
  void start() { pump(config_.gather_time == Duration()); }
  /// Everything else: control messages, repairs and deadlines. It polls too.
  void serve();
  /// Whether serve should be called again soon.
  bool unsettled() const;
  /// Whether any peer is so.
  bool has_undelivered() const;
  bool awaits_receipt() const;
  /// Whether a request is open, or one has been given up since the last small message was sent.
  bool aborted() const;

  // For its parts.
  const Identity& identity() const { return identity_; }
  const Config& config() const { return config_; }
  Time now() const { return now_; }
  /// A clock for deadlines. It stands still while this process is stopped or starved, which is no fault of a peer's.
  Time awake() const { return awake_; }
  /// Never 0.
  uint64_t random_name() { return random_() | 1; }
  /// Tells the operator of a change in the network.
  void report(const std::string& line) { log_limit_.warn(line, now_); }
  LinkId dial(Peer& peer, const std::optional<IpAddress>& source, const SocketAddress& address,
              const Handshake& handshake);
  void hang_up(LinkId link);
  /// Has the runtime of the GPU that holds `byte` make all NICs' writes visible. Returns whether that is proved.
  virtual bool flush_by_runtime(const std::byte* /*byte*/) { return false; }
  /// Throws if this process is short of descriptors or memory. It is for set-up that stalls, and may be slow.
  virtual void raise_shortage() const {}
  FlushTroubles& flush_troubles() { return flush_troubles_; }
  Counters& counters() { return counters_; }
  std::list<Peer>& peers() { return peers_; }
  Transport& transport() { return *transport_; }
  Control& control() { return *control_; }
  Connection* connection_at(size_t place) const {
    return place < table_.size() ? table_[place].connection.get() : nullptr;
  }
  bool has_immediates(size_t count) const { return immediates_ + count <= config_.immediates; }
  void reserve_immediates(size_t count) { immediates_ += count; }
  void release_immediates(size_t count) { immediates_ -= count; }
  /// Takes in events without starting anything.
  void collect() { transport_->poll(*this); }
  void wake(Peer& peer) { working_.add(peer); }
  /// Makes the receiving end for a listener, or throws the reason to refuse.
  Receiver& admit(Peer& peer, const message::Connect& connect);
  void on_peer_closed(Peer& peer);
  void on_abort() {
    aborted_ = true;
    ++aborts_;
  }
  uint64_t aborts() const { return aborts_; }
  void on_promise() { aborted_ = false; }

 private:
  struct Place {
    std::unique_ptr<Connection> connection;
    ConnectionId next_id;
  };
  /// What was known of a peer before it described itself.
  struct Contact {
    uint32_t version;
    uint64_t token = 0;  ///< Of the listener for which it called.
  };

  void on_written(uint32_t immediate, size_t nic, size_t length) override;
  void on_received(uint32_t immediate, size_t length) override;
  Receiver* receiver_of(Immediate immediate) const;
  void on_handshake(LinkId link, const Handshake& handshake) override;
  void on_connected(LinkId link) override { links_.at(link)->channel().on_connected(link); }
  void on_packet(LinkId link, const ControlPacket& packet) override;
  void on_closed(LinkId link, const std::string& cause, bool refused) override;

  void pump(bool flush);
  void raise_failure() const;
  Peer* live_peer(uint64_t id);
  Peer& add_peer(uint64_t id, const ShortName& host, uint32_t version);
  /// Fails the peer, and says so, if it speaks another wire version.
  bool refuse_version(Peer& peer);
  template <class End, class... Args>
  End& add_connection(Peer& peer, Args... args);

  Identity identity_;
  Config config_;
  Time now_{};
  Time served_{};
  Time awake_{};
  log::Limit log_limit_;
  Counters counters_;
  FlushTroubles flush_troubles_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Control> control_;
  std::mt19937_64 random_;
  size_t immediates_ = 0;
  bool aborted_ = false;
  uint64_t aborts_ = 0;
  std::optional<Error> failure_;
  std::list<Peer> peers_;
  std::map<uint64_t, Peer*> peers_by_id_;
  std::map<const Peer*, Contact> contacts_;
  std::map<LinkId, Peer*> links_;
  WorkList<Peer> working_;
  std::vector<Place> table_;
  std::deque<size_t> free_places_;
  size_t barred_places_ = 0;  ///< A stray immediate would complete a buffer of their next user.
  std::map<uint64_t, Listener> listeners_;
  std::map<uint64_t, Sender*> connecting_;  ///< By the listener's token.
};

}  // namespace braid
