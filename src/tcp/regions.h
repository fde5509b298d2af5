#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace braid::tcp {

/// The memory that peers may write, by key, for the whole process. Looking a key up takes no lock.
class Regions {
 public:
  /// The key is random in its upper bits, so a stale one finds nothing.
  uint64_t add(std::span<std::byte> memory);
  void remove(uint64_t key) noexcept;
  /// Nothing unless the key's memory holds all these bytes.
  std::optional<std::span<std::byte>> find(uint64_t key, uint64_t offset, size_t length) const;

 private:
  static constexpr size_t kBlockSlots = 1 << 11;
  static constexpr size_t kSlots = kBlockSlots << 11;

  struct Slot {
    std::atomic<uint64_t> key = 0;
    std::atomic<std::byte*> start = nullptr;
    std::atomic<size_t> size = 0;  ///< Of a free slot, the next free one.
  };
  using Block = std::array<Slot, kBlockSlots>;

  Slot* slot_of(uint64_t key) const;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Block>> owned_;
  std::array<std::atomic<Block*>, kSlots / kBlockSlots> blocks_{};
  size_t used_ = 0;
  size_t first_free_ = kSlots;
};

}  // namespace braid::tcp
