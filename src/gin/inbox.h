#pragma once

#include "gin/outbox.h"
#include "gin/signals.h"

namespace braid::gin {

/// The first rank of a group that is known to have gone without closing.
using Loss = std::optional<uint32_t>;

/// Carries out one peer's commands. Their payloads may land in any order, but each command ends only after all earlier
/// ones. That is what keeps a signal behind its own payload and all earlier puts.
class Inbox {
 public:
  using Ring = std::array<Command, kStandingReceives>;

  /// What the commands act on.
  struct Reach {
    Windows& windows;
    Signals& signals;
    Outbox& outbox;
    Loss& loss;
  };

  Inbox(Receiver& commands, Receiver& payloads, Ring& ring, const Region& region, Reach reach)
      : commands_(commands), payloads_(payloads), ring_(ring), region_(region), reach_(reach) {}

  /// Returns whether anything was done.
  bool step();
  bool idle() const { return arrivals_.empty(); }
  bool peer_has_left() const { return leaves_ > 0; }
  /// Whether no more commands can come.
  bool ended() const { return leaves_ == kStandingReceives || commands_.failed(); }

 private:
  struct Arrival {
    Command command;
    Window* window;  ///< While its payload is on the way there.
    Stage::Slot* slot;
    Request* request;  ///< The receive, and then the flush.
  };

  bool listen();
  bool take_command();
  bool post();
  bool land();
  bool retire();
  bool conclude(const Command& command);
  [[noreturn]] void reject(const char* what) const;

  Receiver& commands_;
  Receiver& payloads_;
  Ring& ring_;
  const Region& region_;
  Reach reach_;
  FixedQueue<Request*, kStandingReceives> standing_;
  FixedQueue<Arrival, kMaxPieces> arrivals_;
  size_t taken_ = 0;
  size_t leaves_ = 0;
  size_t posted_ = 0;  ///< Of those in arrivals_, like landed_.
  size_t landed_ = 0;
};

}  // namespace braid::gin
