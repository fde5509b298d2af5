#pragma once

#include "tcp/port.h"

namespace braid::ofi {

/// A path end: one endpoint, on a worker's lane or on the port's own.
class OfiPath final : public Path {
 public:
  OfiPath(OfiPort& port, Role role, size_t nic, std::optional<size_t> worker, PathEvents& events);
  ~OfiPath() override;

  PathAddress address() const override { return address_; }
  void connect(const PathAddress& peer) override;
  bool send_frame(Bytes frame, uint32_t cookie) override;
  bool send_chunk(const Chunk& chunk) override;
  bool receive_chunk(const Chunk& chunk) override;
  void fence() override;
  /// A tagged message is acknowledged once the provider has it, even if no receive has taken it.
  bool doubtful() const override { return port_.mover_ == Mover::tagged; }
  uint64_t bytes_moved() override;

  void on_completion(const Completion& completion, Arrivals& arrivals);

 private:
  bool post(const Post& post);
  Post frame_receive(uint32_t slot);

  OfiPort& port_;
  PathEvents& events_;
  Role role_;
  size_t nic_;
  EndpointId id_;
  Worker* worker_ = nullptr;
  Channel* channel_ = nullptr;
  Lane* lane_;
  Endpoint* endpoint_ = nullptr;  ///< The lane owns it. Null once fenced.
  bool chunk_has_come_ = false;
  PathAddress address_;
  PathAddress peer_;
  std::unique_ptr<std::byte[]> frames_;
};

}  // namespace braid::ofi
