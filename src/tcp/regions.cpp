#include "tcp/regions.h"

#include "base/random.h"

namespace braid::tcp {

Regions::Slot* Regions::slot_of(uint64_t key) const {
  Block* block = blocks_[key % kSlots / kBlockSlots];
  return block != nullptr ? &(*block)[key % kBlockSlots] : nullptr;
}

uint64_t Regions::add(std::span<std::byte> memory) {
  const uint64_t secret = random_number();
  const std::lock_guard lock(mutex_);
  size_t place = first_free_;
  if (place < kSlots) {
    first_free_ = slot_of(place)->size;
  } else {
    if (used_ == kSlots)
      throw Error(Fault::system, "{} buffers are registered, which is the limit on TCP; register fewer", kSlots);
    if (used_ % kBlockSlots == 0) blocks_[used_ / kBlockSlots] = owned_.emplace_back(std::make_unique<Block>()).get();
    place = used_++;
  }
  Slot& slot = *slot_of(place);
  slot.start = memory.data();
  slot.size = memory.size();
  return slot.key = (secret | kSlots) / kSlots * kSlots + place;
}

void Regions::remove(uint64_t key) noexcept {
  const std::lock_guard lock(mutex_);
  Slot& slot = *slot_of(key);
  slot.key = 0;
  slot.size = std::exchange(first_free_, key % kSlots);
}

std::optional<std::span<std::byte>> Regions::find(uint64_t key, uint64_t offset, size_t length) const {
  const Slot* slot = slot_of(key);
  if (key == 0 || slot == nullptr || slot->key != key) return {};
  const std::span<std::byte> memory(slot->start.load(), slot->size.load());
  // The slot may have passed to another region between the two looks at its key.
  if (slot->key != key || offset > memory.size() || length > memory.size() - offset) return {};
  return memory.subspan(offset, length);
}

}  // namespace braid::tcp
