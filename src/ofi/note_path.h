#pragma once

#include <array>

#include "ofi/path.h"

namespace braid::ofi {

/// Frames as untagged messages. They arrive and complete in any order, so this puts both back in order.
class NotePath final : public OfiPath {
 public:
  struct Header {
    PathId reader;
    uint64_t number;
  };
  static size_t frame_bytes(const Profile& profile) { return profile.frame_bytes() - sizeof(Header); }

  NotePath(OfiTransport& transport, NicEndpoints& endpoints, PathEvents& events)
      : OfiPath(transport, endpoints, endpoints.anchor, events),
        frame_bytes_(frame_bytes(*endpoints.domain.offer.profile)) {}

  void connect(const PathAddress& peer) override;
  bool send_frame(Bytes frame, uint32_t cookie) override;
  void on_sent(uint32_t value) override;
  void on_frame(Bytes frame) override;

 private:
  static constexpr size_t kWindow = 8;
  /// A frame has reached the NIC before the one a window later leaves, but its completion may still be overtaken.
  static constexpr size_t kMostEarly = 4 * kWindow;

  struct Sent {
    uint32_t cookie;
    bool done;
  };

  size_t frame_bytes_;
  Redial* redial_ = nullptr;
  bool may_begin_ = true;  ///< Otherwise it only answers.

  std::array<Sent, kWindow> sent_{};
  uint64_t posted_ = 0;
  uint64_t reported_ = 0;

  uint64_t expected_ = 0;
  std::array<uint32_t, kMostEarly> early_lengths_{};
  /// Holding the shared buffers instead could leave none for the frame that is missing.
  std::unique_ptr<std::byte[]> early_ = std::make_unique_for_overwrite<std::byte[]>(kMostEarly * frame_bytes_);
};

}  // namespace braid::ofi
