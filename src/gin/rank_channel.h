#pragma once

#include "base/work_list.h"
#include "gin/inbox.h"

namespace braid::gin {

/// Memory through which a group's own messages pass.
template <class Messages>
struct Registered {
  Registered(Transport& transport, bool received)
      : region(transport.register_memory({.bytes = bytes_of(messages), .written_by_peer = received})) {}

  Messages messages{};
  std::unique_ptr<Region> region;
};

/// The four connections between this rank and another, by Hello::Role, and the memory for their commands.
struct Ends {
  explicit Ends(Transport& transport) : sent(transport, false), received(transport, true) {}

  std::array<Sender*, Hello::roles> senders{};
  std::array<Receiver*, Hello::roles> receivers{};
  uint32_t greetings = 0;  ///< How many of the four have carried their Hello.
  Registered<Outbox::Ring> sent;
  Registered<Inbox::Ring> received;
};

/// Both directions between this rank and another. It is on the work list unless it waits only for a command.
class RankChannel final : public Listed<>, public Receiver::ReceiveHandler {
 public:
  RankChannel(Ends& ends, Windows& windows, Signals& signals, Loss& loss, WorkList<RankChannel>& working)
      : outbox_(*ends.senders[Hello::commands], *ends.senders[Hello::payloads], ends.sent.messages, *ends.sent.region),
        inbox_(*ends.receivers[Hello::commands], *ends.receivers[Hello::payloads], ends.received.messages,
               *ends.received.region, {windows, signals, outbox_, loss}),
        working_(working) {
    ends.receivers[Hello::commands]->stand_by(*this);
    working_.add(*this);
  }

  void add(Operation& operation) {
    outbox_.add(operation);
    working_.add(*this);
  }
  bool step() {
    const bool sent = outbox_.step();
    return inbox_.step() || sent;
  }
  bool idle() const { return outbox_.idle() && inbox_.idle(); }
  void leave() {
    outbox_.leave();
    working_.add(*this);
  }
  void tell_of_loss(uint32_t rank) {
    outbox_.tell_of_loss(rank);
    working_.add(*this);
  }
  bool peer_has_left() const { return inbox_.peer_has_left(); }
  bool ended() const { return idle() && inbox_.ended(); }

 private:
  void on_receive() override { working_.add(*this); }

  Outbox outbox_;
  Inbox inbox_;
  WorkList<RankChannel>& working_;
};

}  // namespace braid::gin
