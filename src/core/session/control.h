// What contexts say to each other over the control link, and what the core needs of that link.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/identity.h"
#include "core/session/handle.h"
#include "core/transfer/ledger.h"

namespace braid {
namespace message {

/// Each end's first message.
struct Hello {
  Identity identity;
  std::vector<SocketAddress> addresses;  ///< Where it takes control links, for each of its control NICs.
  uint32_t earlier_peers = 0;            ///< How many peers it had before the reader.
};

/// Asks only to be acknowledged.
struct Ping {};

struct Connect {
  uint64_t token = 0;
  ConnectionId sender = 0;
};

struct Accept {
  ConnectionId sender = 0;
  ConnectionId receiver = 0;
};

struct BufferLedger {
  Sequence receive = 0;
  size_t buffer = 0;
  Ledger chunks;
  size_t size = 0;  ///< Only a sender knows it.
};

struct ConnectionLedger {
  ConnectionId connection = 0;  ///< As the reader knows it.
  Sequence next_receive = 0;    ///< From a receiver: buffers of earlier receives are complete unless listed.
  std::vector<BufferLedger> buffers;
};

/// Refuses a connection, or ends one.
struct Close {
  ConnectionId connection = 0;  ///< As the reader knows it.
  std::string cause;            ///< Empty for an orderly close.
  Sequence frames = 0;          ///< Frames before this one were sent earlier, and may still be on their way.
  Sequence completed = 0;       ///< From a receiver, its last ledger: receives before this one are complete.
  Sequence received = 0;        ///< The writer has all frames before this one.
  /// From a sender, the buffers that it has filled. A later fence may drop their completions, and no Resume would
  /// follow.
  std::vector<BufferLedger> delivered;
};

/// One end of a rail's path for frames. An end that sees a later epoch than its own follows it.
struct RailEnd {
  size_t rail = 0;
  Epoch epoch = 0;
  PathAddress address;  ///< Empty if this end has closed the rail.
  bool ready = true;    ///< If the path is not ready, a second RailEnd follows when it is.
};

struct PathEnd {
  size_t rail = 0;
  PathAddress address;
};

/// From a sender: fence the paths that I sent on, and open these instead.
struct Fence {
  Epoch epoch = 0;
  size_t paths_per_rail = 0;
  std::vector<PathEnd> paths;  ///< Rail by rail.
  uint64_t posted = 0;         ///< Chunks posted on all earlier paths.
};

/// The answer to a Fence: the old paths can write no more, and this is what arrived.
struct Fenced {
  Epoch epoch = 0;
  std::vector<PathAddress> addresses;
  std::vector<ConnectionLedger> ledgers;
  bool doubtful = false;  ///< A NIC failed here, so what the ledgers lack is lost even if it was acknowledged.
};

/// The answer to Fenced: chunks known to be delivered. A fence can swallow their completions, and their source may be
/// gone, so they are announced and not sent again.
struct Resume {
  Epoch epoch = 0;
  std::vector<ConnectionLedger> delivered;
};

/// From a receiver that fenced its paths unasked.
struct PathsLost {
  Epoch epoch = 0;
};

/// From a context that is about to end: it has closed its paths, and the reader must do so before it acknowledges.
struct Leave {};

}  // namespace message

using Message =
    std::variant<message::Hello, message::Connect, message::Accept, message::Close, message::RailEnd, message::Fence,
                 message::Fenced, message::Resume, message::PathsLost, message::Ping, message::Leave>;

/// What travels on a link: an acknowledgement, and perhaps a message.
struct ControlPacket {
  uint64_t session = 0;   ///< The session of the end that wrote it.
  Sequence number = 0;    ///< The sequence number of the message.
  Sequence received = 0;  ///< The writer has all messages before this one.
  std::optional<Message> message;
};

using LinkId = uint64_t;

enum class LinkEnd {
  lost,     ///< The other host could not be reached, or sent nonsense.
  refused,  ///< The other host ended it.
  gone,     ///< The context at the other end has said that it ends.
  stale,    ///< It was put on a socket that was already closing, which says nothing about the peer.
};

class ControlEvents {
 public:
  /// A link was dialled by someone who knows this context's id.
  virtual void on_handshake(LinkId link, const Handshake& handshake) = 0;
  /// A host has taken a link that was dialled here. Its process may not have.
  virtual void on_connected(LinkId link) = 0;
  virtual void on_packet(LinkId link, const ControlPacket& packet) = 0;
  /// Answers Control::check, after all that had come by then.
  virtual void on_checked(LinkId link, bool delivered) = 0;
  virtual void on_closed(LinkId link, const std::string& cause, LinkEnd how) = 0;

 protected:
  ~ControlEvents() = default;
};

/// A context's control links. Nothing blocks, and packets on one link arrive in order.
class Control {
 public:
  virtual ~Control() = default;
  /// One for each of the context's control NICs.
  virtual std::vector<SocketAddress> addresses() const = 0;
  /// With no source, the routing table picks one. A failure is reported by a later poll.
  virtual LinkId dial(const std::optional<OwnAddress>& source, const SocketAddress& address,
                      const Handshake& handshake) = 0;
  virtual void send(LinkId link, const ControlPacket& packet) = 0;
  /// Asks whether the other host has taken all that was sent. Its process may not have read it.
  virtual void check(LinkId link) = 0;
  virtual void close(LinkId link) = 0;
  /// The only call that reports events. Returns whether more are waiting.
  virtual bool poll(ControlEvents& events, Time now) = 0;
};

}  // namespace braid
