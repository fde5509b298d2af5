// An endpoint, and the packets by which it talks to others.
#pragma once

#include <rdma/fi_endpoint.h>

#include <list>

#include "base/descriptor.h"
#include "standin/ofi/provider.h"

namespace braid::standin::ofi {

constexpr size_t kPacketBytes = 16384;

struct Header {
  enum Type : uint8_t {
    // From the endpoint that has the post.
    offer,  ///< A message. A short one comes with it.
    piece,  ///< Of a message that has been matched.
    write,
    ask,  ///< A read.
    // To that endpoint.
    parked,  ///< The offer has arrived.
    pull,    ///< It has been matched.
    done,
    // These two are no part of the model, and cross any link.
    lost,
    ping,
  };

  Type type = offer;
  Type about = offer;  ///< What was lost.
  bool eager = false;
  bool waits = false;    ///< It is done only once it is matched, or visible.
  bool ordered = false;  ///< Of a message, by `sequence`. Of a write, within 128 bytes.
  bool needs_entry = false;
  bool doomed = false;  ///< It left by a link that was down.
  int error = 0;
  size_t vni = 0;
  Address from;
  uint64_t post = 0;
  uint64_t sequence = 0;
  uint64_t flags = 0;  ///< FI_MSG, FI_TAGGED and FI_REMOTE_CQ_DATA.
  uint64_t tag = 0;    ///< Or the key.
  uint64_t address = 0;
  uint64_t data = 0;
  size_t length = 0;
  size_t offset = 0;  ///< Of the payload.
  size_t count = 0;
};

struct Packet {
  Header header;
  std::vector<std::byte> payload;
};

/// What the application has posted.
struct Work {
  void* context = nullptr;
  uint64_t flags = 0;  ///< Those of its completion.
  Buffer buffer;
  bool reports = true;
};

struct Post : Work {
  Header header;
  Address to;
  std::vector<std::byte> injected;
  bool held = true;
  bool parked = false;
  bool pulled = false;
};

struct Receive : Work {
  uint64_t tag = 0;
  uint64_t ignore = 0;
  std::optional<Address> source;
  bool in_software = false;
  bool cancelled = false;  ///< Though it is still being filled.
};

/// A message or a write of which some has come.
struct Arrival {
  Header header;
  std::optional<Receive> receive;
  size_t bytes = 0;
  std::vector<Packet> repeats;
};

struct Peer {
  std::deque<Packet> outbox;
  uint64_t offers_sent = 0;
  uint64_t offers_seen = 0;
  std::map<uint64_t, Packet> early;
  bool answered = false;
};

struct Endpoint : fid_ep, Used {
  using Handle = fid_ep;
  Endpoint(Domain& parent, const fi_info& info);
  ~Endpoint();

  // For the application (endpoint.cpp).
  void enable();
  void post(Post what, uint64_t flags);
  void receive(Receive what);
  void cancel(void* context);
  bool option(int name) const { return record.options.contains(name) && record.options.at(name) != 0; }
  bool completes_in(const Queue& queue) const { return enabled && (&**sent == &queue || &**received == &queue); }
  bool receives_into(const Region& region) const;

  /// Does what the NIC does, and with `polled` what the provider does too. Returns whether there is more (wire.cpp).
  bool run(bool polled);

  Use<Domain> domain;
  EndpointRecord& record;
  const uint64_t caps;
  const uint64_t usual_flags;
  const size_t inject_size;
  std::optional<Use<Table>> table;
  std::optional<Use<Queue>> sent;
  std::optional<Use<Queue>> received;
  std::optional<Use<Events>> events;
  bool enabled = false;
  Address address;

 private:
  using Key = std::pair<Address, uint64_t>;

  static constexpr int kPollsToMove = 4;

  bool is_moving() const { return polls_to_move_ > 0 && polls_to_move_ < kPollsToMove; }
  Nic& nic() const { return domain->nic; }
  void take_cxi_resources();
  void lend(const Work& work) const;
  void complete(Queue& queue, const Work& work, Completion completion) const;

  // Packets (wire.cpp).
  void open_socket();
  void send(const Address& to, Header header, std::vector<std::byte> payload = {});
  void reply(const Header& to, Header::Type type, int error = 0);
  /// False if there is no room.
  bool transmit(const Address& to, Packet& packet);
  void take_in(const Packet& packet);
  void later(Duration delay, std::function<void()> action);
  Duration jitter() const;
  void ping_peers();
  void mourn(const Address& other, Header::Type about, uint64_t post, bool gone);

  // Messages, writes and reads (transfers.cpp).
  void launch();
  void stream(const Post& post, Header::Type type);
  bool load(Packet& packet);
  void finish(uint64_t post, int error);
  void on_packet(const Packet& packet, bool in_software);
  void on_offer(const Packet& packet);
  bool is_stalled() const;
  bool match(const Packet& packet, const Receive& receive);
  void place(const Packet& packet);
  void on_piece(const Packet& packet);
  void on_write(const Packet& packet);
  bool land(const Packet& packet);
  void end_write(const Header& header, const std::vector<Packet>& last);
  void on_ask(const Header& header);
  std::optional<Buffer> target_of(const Header& header, uint64_t access);
  void deliver(const Header& header, const Receive& receive, int error);

  const size_t receive_size_;
  const uint64_t receive_caps_;
  const bool ordered_;
  const bool solicited_;
  bool had_untagged_ = false;
  bool in_software_ = false;
  int polls_to_move_ = 0;          ///< To software. From the first to the last of them, the endpoint is not at rest.
  std::vector<Receive> unlinked_;  ///< Cancelled by the NIC, and reported at the next poll.
  Descriptor socket_;
  Time pinged_{};
  std::multimap<Time, std::function<void()>> timers_;
  std::map<Address, Peer> peers_;
  std::deque<Packet> for_software_;
  uint64_t last_post_ = 0;
  std::map<uint64_t, Post> posts_;
  std::list<Receive> receives_;
  std::list<Packet> unexpected_;
  std::map<Key, Arrival> arrivals_;
};

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** out, void* context);

/// As libfabric 2.x numbers them.
enum Option {
  kCudaApiPermitted = 10,
  kSharedMemoryPermitted,
  kMaxMessageSize,
  kRnrRetry = -(0xefa << 16),
  kEmulatedRead,
  kEmulatedWrite,
  kMessageLinesInOrder = kRnrRetry + 5,
  kWriteLinesInOrder,
  kHomogeneousPeers,
};

}  // namespace braid::standin::ofi
