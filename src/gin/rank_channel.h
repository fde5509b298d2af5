#pragma once

#include "base/work_list.h"
#include "gin/inbox.h"

namespace braid::gin {

/// The four connections between this rank and another, by Hello::Role.
struct Ends {
  std::array<Sender*, Hello::roles> senders{};
  std::array<Receiver*, Hello::roles> receivers{};
};

/// The registered memory through which one link's own messages pass.
struct Sent {
  Outbox::Ring commands;
  std::array<Hello, Hello::roles> hellos;
};
struct Received {
  Inbox::Ring commands;
  std::array<Hello, Hello::roles> hellos;  ///< Of whichever connections are accepted next.
};

template <class Messages>
struct Registered {
  Registered(Transport& transport, size_t ranks)
      : of(ranks),
        region(transport.register_memory(
            {.bytes = std::as_writable_bytes(std::span(of)), .written_by_peer = std::is_same_v<Messages, Received>})) {}

  std::vector<Messages> of;
  std::unique_ptr<Region> region;
};

/// Both directions between this rank and another. It is on the work list unless it waits only for a command.
class RankChannel final : public Listed<>, public Receiver::ReceiveHandler {
 public:
  RankChannel(const Ends& ends, size_t rank, Registered<Sent>& sent, Registered<Received>& received, Windows& windows,
              Signals& signals, WorkList<RankChannel>& working)
      : outbox_(*ends.senders[Hello::commands], *ends.senders[Hello::payloads], sent.of[rank].commands, *sent.region),
        inbox_(*ends.receivers[Hello::commands], *ends.receivers[Hello::payloads], received.of[rank].commands,
               *received.region, {windows, signals, outbox_}),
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
  bool peer_has_left() const { return inbox_.peer_has_left(); }
  bool ended() const { return idle() && inbox_.ended(); }

 private:
  void on_receive() override { working_.add(*this); }

  Outbox outbox_;
  Inbox inbox_;
  WorkList<RankChannel>& working_;
};

}  // namespace braid::gin
