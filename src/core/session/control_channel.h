#pragma once

#include <deque>
#include <map>

#include "core/remote.h"
#include "core/session/control.h"

namespace braid {

/// A context's control links, and the peer that each belongs to.
struct ControlLinks {
  std::unique_ptr<Control> control;
  std::map<LinkId, Remote*> owners;
};

/// Carries control messages to and from one peer, in order and exactly once, over whatever link works.
///
/// A link may run over the very NIC that failed. So a message is kept until it is acknowledged, and if that takes
/// long, all the peer's addresses are dialled. The first link to answer replaces those that this end dialled before.
///
/// No call is made while the peer's host takes what is sent. Its process is then only behind, and a call, which repeats
/// all that waits, would put it further behind.
class ControlChannel {
 public:
  ControlChannel(Remote& remote, ControlLinks& links);

  /// Random names for this Peer object and its counterpart. A context that has given a peer up makes a new one.
  uint64_t session() const { return session_; }
  uint64_t their_session() const { return their_session_; }

  /// Makes first contact.
  void call(const Handle& handle);
  /// The first `own` addresses are those of the peer's device.
  void learn(std::vector<SocketAddress> addresses, size_t own);
  void send(Message message);
  /// Gives the peer something to acknowledge.
  void ask();
  void tick();
  void close();

  void on_handshake(LinkId link, const Handshake& handshake);
  void on_connected(LinkId link);
  /// Returns whether the packet holds the next message.
  bool on_packet(LinkId link, const ControlPacket& packet);
  void on_checked(LinkId link, bool delivered);
  void on_closed(LinkId link, const std::string& cause, LinkEnd how);
  /// The refusal that shows the peer to be gone, if one does. `last_answer` is its last by any way.
  std::optional<std::string> proof_of_death(std::optional<Time> last_answer);

  /// Whether a message other than a ping has just been sent or received. It is usually one step of several, some of
  /// which need polling.
  bool hurried() const { return local_.awake() < hurry_until_; }
  /// Whether a tick would have nothing to do.
  bool idle() const { return !waiting() && !receipt_due_ && !dial_due_ && !refused(); }
  bool waiting() const { return !unacknowledged_.empty(); }
  /// Whether a call has been refused, and nothing has been heard since.
  bool refused() const { return refused_at_.has_value(); }
  uint64_t answers() const { return first_; }
  /// How long the last answer took.
  Duration round_trip() const { return round_trip_; }
  /// Whether the peer's kernel has taken a call or a message that its process has not answered.
  bool only_host_answers() const { return waiting() && reached_host_; }
  /// In the order of the peer's control NICs, once it has described itself.
  const std::vector<SocketAddress>& addresses() const { return addresses_; }
  /// What is being dialled from where, and the last thing that went wrong with a link.
  std::string trouble() const;

 private:
  struct LinkState {
    uint32_t round;
    bool dialled = false;
    bool own_address = false;  ///< A standby's address may belong to another host here, so its refusal proves nothing.
    bool connected = false;
    bool answered = false;
    bool checking = false;
  };

  /// Whether this host has the address too, and is not the peer's: each host gives its bridges the same ones.
  bool leads_back_here(const SocketAddress& address) const;
  void dial(size_t count);
  /// Returns whether all the links have been checked, in vain.
  bool check_links();
  void redial();
  void catch_up(LinkId link);
  void hurry(const Message& message);
  template <class Predicate>
  void close_links(Predicate matches);

  Local& local_;
  Remote& remote_;
  ControlLinks& all_;
  uint64_t session_;
  uint64_t their_session_ = 0;
  uint64_t token_ = 0;
  std::vector<SocketAddress> addresses_;
  size_t own_addresses_ = 0;
  std::map<LinkId, LinkState> links_;
  uint32_t round_ = 0;  ///< Counts the times that this end has dialled.
  uint32_t their_round_ = 0;
  std::string trouble_;
  std::string refusal_;
  std::optional<Time> refused_at_;

  std::deque<Message> unacknowledged_;
  Sequence first_;  ///< The number of unacknowledged_.front().
  Sequence received_;
  bool receipt_due_ = false;

  Time waiting_since_{};
  Time asked_{};
  Duration patience_;
  Duration round_trip_{};
  Time hurry_until_{};
  bool checking_ = false;
  bool closed_ = false;
  bool gone_ = false;  ///< The peer has said that it ends, so there is no need to call it.
  bool dial_due_ = false;
  bool reached_host_ = false;
};

}  // namespace braid
