#include "core/transfer/unexpected_queue.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>

namespace braid {

void copy_lines(std::byte* to, Bytes from) {
  constexpr size_t kWord = sizeof(uint64_t);
  constexpr size_t kShortLine = kLineBytes / 2;  // RCCL's. Each of NCCL's lines ends where one of these does.
  size_t done = 0;
  // Buffers that the GPU polls are aligned, and hold whole words.
  if (reinterpret_cast<uintptr_t>(to) % kWord == 0) {
    const auto store_word = [&](size_t at) {
      uint64_t word = 0;
      std::memcpy(&word, &from[at], kWord);
      std::atomic_ref(*reinterpret_cast<uint64_t*>(to + at)).store(word, std::memory_order_release);
    };
    for (; done + kShortLine <= from.size(); done += kShortLine) {
      std::memcpy(to + done, &from[done], kShortLine - kWord);
      store_word(done + kShortLine - kWord);
    }
    for (; done + kWord <= from.size(); done += kWord) store_word(done);
  }
  // Not std::ranges::copy, which some standard libraries do byte by byte.
  std::copy_n(from.data() + done, from.size() - done, to + done);
}

UnexpectedQueue::UnexpectedQueue(size_t blocks)
    : blocks_(blocks), free_(blocks), memory_(std::make_unique_for_overwrite<std::byte[]>(blocks * kBlockBytes)) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

bool UnexpectedQueue::push(Queue& queue, int tag, Bytes message) {
  const size_t count = blocks_for(message.size());
  if (count > free_.size()) return false;
  Entry entry = kNone;
  for (size_t i = count; i-- > 0;) {
    const Entry block = free_.back();
    free_.pop_back();
    const Bytes rest = message.subspan(i * kBlockBytes);
    std::copy_n(rest.data(), std::min(rest.size(), kBlockBytes), &memory_[block * kBlockBytes]);
    blocks_[block] = {.next_block = entry, .tag = tag, .size = static_cast<uint32_t>(message.size())};
    entry = block;
  }
  (queue.first == kNone ? queue.first : blocks_[queue.last].next_message) = entry;
  queue.last = entry;
  return true;
}

UnexpectedQueue::Entry UnexpectedQueue::take(Queue& queue, std::optional<int> tag) {
  Entry before = kNone;
  Entry entry = queue.first;
  while (entry != kNone && tag && blocks_[entry].tag != *tag) {
    before = entry;
    entry = blocks_[entry].next_message;
  }
  if (entry == kNone) return kNone;
  (before == kNone ? queue.first : blocks_[before].next_message) = blocks_[entry].next_message;
  if (queue.last == entry) queue.last = before;
  return entry;
}

void UnexpectedQueue::release(Entry entry, std::byte* to) {
  const size_t size = size_of(entry);
  for (size_t offset = 0; entry != kNone; entry = blocks_[entry].next_block, offset += kBlockBytes) {
    if (to != nullptr) copy_lines(to + offset, {&memory_[entry * kBlockBytes], std::min(size - offset, kBlockBytes)});
    free_.push_back(entry);
  }
}

}  // namespace braid
