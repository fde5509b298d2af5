#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <variant>

#include "core/session/control.h"

namespace braid::control {

class Multiplexer;

/// One context's control links. It only queues: the context calls it under the lock that data calls need, and the
/// encoding and the system calls wait for `flush`.
class ContextLinks final : public Control {
 public:
  struct Dial {
    std::optional<OwnAddress> source;
    SocketAddress address;
    Handshake handshake;
  };
  struct Connected {};
  struct Check {
    bool delivered = false;
  };
  struct Closed {
    std::string cause;
    LinkEnd how = LinkEnd::refused;
  };
  template <class... Bodies>
  struct About {
    LinkId link;
    std::variant<Bodies...> body;
  };
  using Command = About<Dial, ControlPacket, Check, Closed>;
  using Event = About<Handshake, Connected, ControlPacket, Check, Closed>;

  ContextLinks(Multiplexer& multiplexer, uint64_t context, std::vector<SocketAddress> addresses)
      : multiplexer_(multiplexer), context_(context), addresses_(std::move(addresses)) {}

  /// Callers reach the context from now on. `wake` is called whenever `poll` has something to report.
  void attach(std::function<void()> wake);
  /// Carries out what has been queued. If memory runs out, the next poll throws.
  void flush() noexcept;
  /// Flushes, tells every peer that the context ends, and refuses callers.
  void detach() noexcept;

  std::vector<SocketAddress> addresses() const override { return addresses_; }
  LinkId dial(const std::optional<OwnAddress>& source, const SocketAddress& address,
              const Handshake& handshake) override;
  void send(LinkId link, const ControlPacket& packet) override { add({link, packet}); }
  void check(LinkId link) override { add({link, Check{}}); }
  void close(LinkId link) override { add({link, Closed{}}); }
  bool poll(ControlEvents& events, Time now) override;

  // For the multiplexer.
  uint64_t context() const { return context_; }
  std::vector<Command> take_commands();
  void report(Event event);
  /// A command or an event has been lost for want of memory.
  void on_no_memory() noexcept;

 private:
  void add(Command command);

  Multiplexer& multiplexer_;
  uint64_t context_;
  std::vector<SocketAddress> addresses_;
  std::function<void()> wake_;
  std::mutex mutex_;  ///< For the two queues. It is never held during a system call.
  std::vector<Command> commands_;
  std::deque<Event> events_;
  std::atomic<bool> has_commands_ = false;
  std::atomic<bool> broken_ = false;
};

}  // namespace braid::control
