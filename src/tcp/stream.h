#pragma once

#include <sys/uio.h>

#include "base/own_socket.h"
#include "base/progress_lock.h"
#include "core/backend.h"
#include "core/stream_acceptor.h"
#include "tcp/nic_binding.h"
#include "tcp/reactor.h"

namespace braid::tcp {

/// How a stream leaves this host.
struct Route {
  SocketAddress listener;  ///< Of this process, on the NIC.
  int traffic_class;
  NicBinding& binding;
};

struct Reporting;

/// What the streams of one transport share.
struct Shared {
  ProgressLock& lock;
  StreamAcceptor& acceptor;
  SignalList<Stream, Reporting> reporting;  ///< Those with events for the core.
};

/// A path on one TCP connection. One end dials the other's port, and begins with the token from that end's address.
///
/// Its reactor does the system calls, and may run on a worker. The transport reports the results to the core.
class Stream : public Path, public Signalled<Reactor>, public Signalled<Reporting>, StreamAcceptor::Taker {
 public:
  /// The bytes that a stream moves in one turn. A short one is for a thread that holds up data calls meanwhile.
  static constexpr size_t kLongTurn = 1 << 20;
  static constexpr size_t kShortTurn = 64 << 10;

  static size_t turn_under(const ProgressLock& lock) { return lock.held_exclusively() ? kShortTurn : kLongTurn; }

  ~Stream() override;

  PathAddress address() const final;
  void connect(const PathAddress& peer) override;
  bool send_frame(Bytes /*frame*/, uint32_t /*cookie*/) override { return false; }
  bool send_chunk(const Chunk& /*chunk*/) override { return false; }
  bool receive_chunk(const Chunk& /*chunk*/) override { return false; }
  /// A subclass's destructor must call it.
  void fence() final;

  // For the reactor.
  void on_ready(uint32_t events);
  /// Returns whether it could go on without waiting for its socket.
  bool run(size_t most_bytes);

  // For the transport.
  void report(Arrivals& arrivals);
  bool on_shared_reactor() const { return reactor_.shared(); }

 protected:
  struct Address {
    uint64_t token = 0;
    SocketAddress listener;
    std::array<uint8_t, 6> unused{};
  };

  Stream(Shared& shared, const Route& route, Reactor& reactor, PathEvents& events);

  /// The reactor's part, once there is a socket. It returns as `run` does.
  virtual bool transfer(size_t most_bytes) = 0;
  virtual void report_results(Arrivals& arrivals) = 0;
  /// Whether the reactor should dial now.
  virtual bool wants_socket() const { return false; }

  void await_call();
  /// Dials at once. Only for a stream on the transport's own reactor.
  void call();
  /// These two return the bytes moved, which are none if the socket is not ready or has failed.
  size_t read(std::span<iovec> parts);
  size_t write(std::span<iovec> parts);
  void fail(const char* cause);
  size_t turn() const { return turn_under(shared_.lock); }
  void signal_transport() { shared_.reporting.signal(*this); }
  bool usable() const { return !fenced_ && !error_reported_; }
  /// -1 until there is one. Any thread may ask.
  int socket() const { return known_socket_; }

  Reactor& reactor_;
  PathEvents& events_;
  Address mine_;
  Address theirs_;
  bool readable_ = false;
  bool writable_ = false;
  bool fenced_ = false;
  bool resets_ = false;  ///< Closing it drops what is unsent.

 private:
  void on_accepted(Descriptor socket) noexcept override;
  /// Leaves the cause of a failure in errno.
  OwnSocket dial();
  void adopt(OwnSocket socket, bool dialled);
  void fail(int error);
  void apply_class(int socket) const;

  Shared& shared_;
  const Route& route_;
  OwnSocket socket_;
  std::atomic<int> known_socket_ = -1;
  OwnSocket accepted_;  ///< On its way from the control thread to the reactor.
  std::atomic<bool> has_accepted_ = false;
  std::atomic<const char*> error_ = nullptr;
  std::optional<Time> bound_at_;  ///< When it called from a socket that is bound to the NIC.
  bool awaits_call_ = false;
  bool hello_due_ = false;
  bool hung_up_ = false;
  int write_error_ = 0;
  bool error_reported_ = false;
};

/// Leaves out the first `skipped` bytes of the parts, and whatever comes after `most` more.
std::span<iovec> trimmed(std::span<iovec> parts, size_t skipped, size_t most);

}  // namespace braid::tcp
