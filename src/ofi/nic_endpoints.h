#pragma once

#include <optional>

#include "ofi/flusher.h"

namespace braid::ofi {

/// What a transport holds on one NIC: three endpoints, and the buffers of frames.
///
/// The anchor carries frames, and takes writes that cannot be fenced. It is never closed, as regions may be bound to
/// it. The other two carry payload, are opened on first use, and are closed when that is the only way to end a
/// transfer.
class NicEndpoints {
 public:
  NicEndpoints(const Offer& offer, const Interface& interface, uint32_t traffic_class, Duration patience);

  /// Copies the two parts into a frame. `sent` comes back as an event.
  bool send_frame(Bytes header, Bytes body, fi_addr_t peer, PathId path, uint8_t sent);
  /// Frees the buffer of a frame_sent event, and returns what send_frame was given.
  uint8_t on_frame_sent(const Event& event);
  Bytes frame_of(const Event& received) const { return {slot(received.value), received.length}; }
  /// The buffer of a frame_received event may be used again.
  void release_frame(const Event& received) { unposted_.push_back(received.value); }
  /// Tells the sending path `reader` that a chunk has arrived. A receipt that finds no room waits for some.
  void send_receipt(fi_addr_t peer, PathId reader, uint32_t cookie);
  /// Returns nothing if the frame is no receipt.
  static std::optional<uint32_t> cookie_in(Bytes frame);
  /// Says whether `receiving` takes writes now. It then keeps receives posted, as an immediate may use one up.
  void take_writes(bool takes);
  void on_receive_spent() { spent_ += receiving.is_open() ? 1 : 0; }
  /// Posts the buffers that have been released, the receives that are spent, and the receipts that wait.
  void post_receives();

  /// Where an empty message claims to be, as some providers want registered memory even then.
  Flusher::Sink nowhere() const { return {slot(receive_slots_ + kSendSlots), descriptor_}; }

  std::array<Endpoint*, 3> all() { return {&anchor, &sending, &receiving}; }

  Domain domain;

 private:
  /// A provider may have only 256 ids for untagged sends.
  static constexpr uint32_t kSendSlots = 256;

  struct Unmap {
    void operator()(std::byte* pages) const;
    size_t bytes;
  };

  struct Receipt {
    PathId reader;
    uint64_t cookie;
  };

  void post_receipts();
  std::byte* slot(uint32_t number) const { return buffers_.get() + number * frame_bytes_; }

  size_t frame_bytes_;
  uint32_t receive_slots_;
  // They outlive the endpoints: EFA will not close a region that a posted receive uses.
  std::unique_ptr<std::byte, Unmap> buffers_;
  Owned<fid_mr> registration_;
  void* descriptor_ = nullptr;
  std::vector<uint32_t> unposted_;
  std::vector<uint32_t> unsent_;
  size_t spent_ = 0;
  std::vector<std::pair<fi_addr_t, Receipt>> receipts_;

 public:
  Endpoint anchor;
  Endpoint sending;
  Endpoint receiving;
  std::optional<Flusher> flusher;
  size_t paths = 0;
};

}  // namespace braid::ofi
