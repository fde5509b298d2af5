#include "gin/bridge.h"

namespace braid::gin {

void CopyWait::begin() {
  mark_->set(queue_);
  began_ = context_->awake();
}

bool CopyWait::over() {
  if (mark_->reached()) return true;
  const Duration waited = context_->awake() - began_;
  if (waited < context_->config().peer_timeout) return false;
  throw Error(Fault::system,
              "{}: a copy between the GPU and the host has not ended in {:.0f} s, so a kernel that waits for it may be "
              "in its way; see \"Kernels that wait\" in braid-gin(7)",
              context_->identity().name(), seconds(waited));
}

Stage::Stage(Copier& copier, Copier::Queue queue, DeviceContext& context) : copier_(copier), queue_(queue) {
  const std::span<std::byte> memory = copier.pin(kMaxPieces * kPieceBytes);
  region_ = context.transport().register_memory({.bytes = memory, .written_by_peer = queue == Copier::Queue::incoming});
  slots_.reserve(kMaxPieces);
  for (size_t i = 0; i < kMaxPieces; ++i) {
    slots_.push_back({&memory[i * kPieceBytes], {copier, queue, context}});
    free_.push_back(&slots_.back());
  }
}

void Stage::copy(Slot& slot, std::byte* to, const std::byte* from, size_t bytes) {
  copier_.copy(queue_, to, from, bytes);
  slot.copied.begin();
}

Bridge::Bridge(std::unique_ptr<Copier> own, const DeviceContext& context)
    : copier(std::move(own)),
      signal_values(reinterpret_cast<uint64_t*>(copier->pin(kSignalBatch * sizeof(uint64_t)).data()), kSignalBatch),
      signals_copied(*copier, Copier::Queue::signals, context) {}

void Bridge::add_stages(DeviceContext& context) {
  if (!outgoing) outgoing.emplace(*copier, Copier::Queue::outgoing, context);
  if (!incoming) incoming.emplace(*copier, Copier::Queue::incoming, context);
}

}  // namespace braid::gin
