#pragma once

#include "ofi/path.h"

namespace braid::ofi {

/// Either end of a path for chunks, under either mover.
///
/// A tag holds the receiving path's name, so once its receives are cancelled or complete, nothing sent to it can reach
/// memory. That is the fence. A write names only an endpoint, so its fence is the close of that, where
/// Offer::close_stops_writes.
class ChunkPath final : public OfiPath {
 public:
  ChunkPath(OfiTransport& transport, NicEndpoints& endpoints, size_t nic, Endpoint& on, PathEvents& events)
      : OfiPath(transport, endpoints, on, events), nic_(nic) {}
  ~ChunkPath() override { ChunkPath::fence(); }

  /// Where there are receipts, an address ends with the name of the anchor that takes them.
  PathAddress address() const override;
  void connect(const PathAddress& peer) override;
  bool send_chunk(const Chunk& chunk) override;
  bool receive_chunk(const Chunk& chunk) override;
  bool wind_down() override;
  void mark_empty() override { empty_ = true; }
  void fence() override;
  bool fence_proved() const override { return given_up_ || OfiPath::fence_proved(); }
  void on_probed(bool answered) override;
  /// A send completes once the peer's NIC has all of it, which may die before its receive is reported. A
  /// write is vouched for by the close that fenced it.
  bool doubtful() const override { return !nic_endpoints_.domain.offer.close_stops_writes || !fence_proved(); }
  void send_receipt(uint32_t cookie) override { nic_endpoints_.send_receipt(peer_anchor_, peer_id_, cookie); }
  void on_frame(Bytes frame) override;

 private:
  struct Buffer {
    iovec bytes;
    void* descriptor;
  };

  Buffer buffer_of(const Chunk& chunk) const;
  void take_back_posts();

  size_t nic_;
  fi_addr_t peer_anchor_ = FI_ADDR_NOTAVAIL;
  enum class Probe : uint8_t { unsent, sent, ended } probe_ = Probe::unsent;
  bool empty_ = false;
  bool given_up_ = false;  ///< The NIC has given up on the peer, and so on its reads from there.
};

}  // namespace braid::ofi
