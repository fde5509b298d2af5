#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/session/device_context.h"
#include "gin/command.h"
#include "gin/copier.h"

namespace braid::gin {

/// A wait for one queue of copies, which gives up as a wait for a peer does.
class CopyWait {
 public:
  CopyWait(Copier& copier, Copier::Queue queue, const DeviceContext& context)
      : mark_(copier.make_mark()), queue_(queue), context_(&context) {}

  void begin();
  bool over();

 private:
  std::unique_ptr<Copier::Mark> mark_;
  Copier::Queue queue_;
  const DeviceContext* context_;
  Time began_{};
};

/// Pinned buffers for one direction, through which pieces pass where the NIC cannot reach the GPU. All peers share it.
class Stage {
 public:
  struct Slot {
    std::byte* memory;
    CopyWait copied;
  };

  Stage(Copier& copier, Copier::Queue queue, DeviceContext& context);

  /// The slot that `take` would give, or null.
  Slot* next() const { return free_.empty() ? nullptr : free_.back(); }
  void take() { free_.pop_back(); }
  void give_back(Slot& slot) { free_.push_back(&slot); }
  void copy(Slot& slot, std::byte* to, const std::byte* from, size_t bytes);
  const Region* region() const { return region_.get(); }

 private:
  Copier& copier_;
  Copier::Queue queue_;
  std::unique_ptr<Region> region_;
  std::vector<Slot> slots_;
  std::vector<Slot*> free_;
};

/// All that lies between one context and one GPU.
struct Bridge {
  static constexpr size_t kSignalBatch = 32;

  Bridge(std::unique_ptr<Copier> own, const DeviceContext& context);
  void add_stages(DeviceContext& context);

  std::unique_ptr<Copier> copier;
  std::span<uint64_t> signal_values;  ///< Pinned.
  CopyWait signals_copied;
  std::optional<Stage> outgoing;
  std::optional<Stage> incoming;
};

}  // namespace braid::gin
