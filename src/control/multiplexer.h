#pragma once

#include <map>
#include <unordered_map>

#include "base/work_list.h"
#include "control/acceptor.h"
#include "control/context_links.h"
#include "control/framed_socket.h"

namespace braid::control {

/// Carries the control links of all contexts, with one socket to each other process for as long as that works.
///
/// A first call joins any socket to that process. A repeated one joins only a socket to the same address that is not
/// under suspicion, so a context that gets no answer soon has a new one, which the other contexts then share.
class Multiplexer final : public Acceptor::Callers {
 public:
  explicit Multiplexer(Poller& poller) : poller_(poller) {}

  // Any thread may call these.
  LinkId new_link_id() { return ++last_id_; }
  void attach(ContextLinks& context);
  void flush(ContextLinks& context) noexcept;
  void detach(ContextLinks& context) noexcept;

  // Only the control thread calls these.
  void on_ready(uint64_t id) noexcept;
  void on_call(OwnSocket fd, const Handshake& handshake) override;

 private:
  struct Socket;

  struct Link : Listed<> {
    LinkId id = 0;
    ContextLinks* context = nullptr;
    uint64_t peer = 0;  ///< The context at the other end.
    Socket* socket = nullptr;
    uint32_t number = 0;  ///< On the socket. Those that its caller opens are even.
    bool answered = false;
    uint64_t end = 0;  ///< Of its last packet, in the socket's bytes.
  };

  struct Socket : Listed<> {
    Socket(uint64_t socket_id, OwnSocket fd) : id(socket_id), stream(std::move(fd)) {}

    uint64_t id;
    FramedSocket stream;
    uint32_t process = 0;  ///< At the other end.
    // Of a socket that was dialled here.
    std::optional<SocketAddress> address;
    std::optional<OwnAddress> source;
    bool connecting = false;
    Time made_at = read_clock();

    std::optional<Time> heard_at;
    bool suspect = false;  ///< A link on it has gone unanswered since then.
    uint32_t next_number = 0;
    std::map<uint32_t, Link*> links;
  };

  struct Attached {
    ContextLinks* context = nullptr;
    WorkList<Link> links;
  };

  void run_commands(ContextLinks& context, FramedSocket::Kind closing) noexcept;
  void dial(ContextLinks& context, LinkId id, const ContextLinks::Dial& call);
  Socket* find_socket(const ContextLinks::Dial& call);
  Socket& add_socket(OwnSocket fd, uint32_t process);
  Link& add_link(ContextLinks& context, LinkId id, uint64_t peer, Socket& socket, uint32_t number);
  void accept_link(Socket& socket, uint32_t number, const Handshake& handshake);
  void close_link(Link& link, FramedSocket::Kind kind) noexcept;
  void remove_link(Link& link) noexcept;
  void receive(Socket& socket);
  void handle(Socket& socket, const FramedSocket::Frame& frame);
  void report_end(Link& link, std::string_view cause, LinkEnd how);
  /// Sends what has been added to sockets, and closes those that have failed or carry no link.
  void settle() noexcept;

  Poller& poller_;
  std::atomic<uint64_t> last_id_ = 0;  ///< Of links and sockets.
  std::mutex mutex_;
  std::unordered_map<uint64_t, Attached> contexts_;
  std::unordered_map<LinkId, Link> links_;
  std::unordered_map<uint64_t, Socket> sockets_;
  std::multimap<uint32_t, Socket*> by_process_;
  WorkList<Socket> touched_;
};

}  // namespace braid::control
