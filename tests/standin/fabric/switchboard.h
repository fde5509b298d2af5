#pragma once

#include <deque>
#include <map>
#include <memory>
#include <variant>

#include "core/control.h"
#include "standin/fabric/dice.h"

namespace braid::sim {

/// The control links between simulated stations. Each keeps its order, but takes its time.
class Switchboard {
 public:
  Switchboard(Dice& dice, const Time& now) : dice_(dice), now_(now) {}

  /// Destroying the result closes its links, as the death of a process does.
  std::unique_ptr<Control> open(uint64_t station, const std::vector<Nic>& nics);
  /// Whether a poll by this station would find something.
  bool has_mail(uint64_t station) const;
  bool idle() const;

  Duration longest_delay{};
  /// What dialling stations claim to speak.
  uint32_t greeting_version = kWireVersion;

 private:
  class SimControl;
  struct Closed {};
  struct Letter {
    Time due;
    std::variant<Greeting, Message, Closed> body;
  };
  /// The two ends of a link have ids that differ in the last bit.
  struct LinkEnd {
    uint64_t station;
    std::deque<Letter> inbox;
  };

  void post(LinkId to, std::variant<Greeting, Message, Closed> body);

  Dice& dice_;
  const Time& now_;
  std::map<uint16_t, uint64_t> stations_;  ///< By TCP port.
  std::map<LinkId, LinkEnd> ends_;
  uint16_t last_port_ = 0;
  LinkId next_link_ = 0;
};

}  // namespace braid::sim
