#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <variant>

#include "core/session/control.h"
#include "standin/fabric/cuts.h"
#include "standin/fabric/dice.h"

namespace braid::sim {

/// The control links between simulated contexts. Each keeps its order, but takes its time, and runs between two NICs.
class Switchboard {
 public:
  Switchboard(Dice& dice, const Time& now, const Cuts& cuts) : dice_(dice), now_(now), cuts_(cuts) {}

  /// Destroying the result closes its links, as the death of a process does.
  std::unique_ptr<Control> open(uint64_t context, const std::vector<Nic>& nics);
  /// Whether a poll by this context would find something.
  bool has_mail(uint64_t context) const;
  bool idle() const;
  /// Does to every link what a firewall that has forgotten it does: drops all it carries, and perhaps resets it.
  void forget_links(bool reset);
  size_t open_links() const { return ends_.size(); }

  Duration longest_delay{};
  /// What dialling contexts claim to speak.
  uint32_t handshake_version = kWireVersion;
  /// Addresses at which a firewall refuses new links.
  std::set<IpAddress> rejecting;
  /// Has a link carry nothing from its first large packet on, as one with the wrong MTU does.
  bool chokes_on_fences = false;
  size_t packets = 0;

 private:
  class SimControl;
  struct Connected {};
  struct Closed {};
  using Body = std::variant<Handshake, ControlPacket, Connected, Closed>;
  struct Mail {
    Time due;
    Body body;
  };
  /// The two ends of a link have ids that differ in the last bit.
  struct Socket {
    uint64_t context;
    IpAddress here;
    IpAddress there;
    bool established = false;  ///< The handshake needs both directions.
    bool forgotten = false;
    std::deque<Mail> inbox;
  };

  void add(LinkId link, Socket end);
  void post(LinkId to, Body body);
  bool can_deliver(const Socket& end) const;

  Dice& dice_;
  const Time& now_;
  const Cuts& cuts_;
  std::map<uint16_t, uint64_t> contexts_;  ///< By TCP port.
  std::map<LinkId, Socket> ends_;
  std::map<uint64_t, std::set<LinkId>> links_of_;
  uint16_t last_port_ = 0;
  LinkId next_link_ = 0;
};

}  // namespace braid::sim
