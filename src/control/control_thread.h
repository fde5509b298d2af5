#pragma once

#include <condition_variable>
#include <thread>

#include "control/multiplexer.h"

namespace braid::control {

/// The one thread of the process that accepts connections, reads control links, runs deadlines, and makes progress
/// while NCCL calls nothing.
class ControlThread {
 public:
  struct Member;

  class Client : public Listed<>, public Listed<Member> {
   public:
    /// Returns how long it can be left alone unless it is woken: no time, a millisecond, or the steady period.
    virtual Duration visit() noexcept = 0;

   protected:
    ~Client() = default;
  };

  /// A caller has `patience` to say who it is.
  explicit ControlThread(Duration patience, const std::optional<PortRange>& ports = {});
  ~ControlThread();

  Acceptor& acceptor() { return acceptor_; }
  Multiplexer& multiplexer() { return multiplexer_; }

  void add(Client& client) noexcept;
  /// On return the client is not being visited, and will not be.
  void remove(Client& client) noexcept;
  void wake(Client& client) noexcept;

 private:
  void run() noexcept;
  void handle(const epoll_event& event) noexcept;
  /// Returns how many milliseconds the thread may sleep.
  int visit_due_clients();

  Poller poller_;
  Doorbell doorbell_{poller_};
  Multiplexer multiplexer_{poller_};
  Acceptor acceptor_;

  std::mutex mutex_;
  std::condition_variable visited_;
  WorkList<Client, Member> clients_;
  WorkList<Client> due_;
  WorkList<Client> soon_;
  const Client* visiting_ = nullptr;
  std::thread::id runner_;
  bool sleeping_ = false;
  Time soon_at_{};
  Time steady_at_{};

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace braid::control
