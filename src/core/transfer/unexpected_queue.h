#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/backend.h"

namespace braid {

/// Copies a message into a buffer that a GPU may be polling: the last word of each line is stored after the rest.
void copy_lines(std::byte* to, Bytes from);

/// Holds early messages from one peer until their receives are posted. It is made of blocks, so that one message that
/// waits long holds up no other. The sender's credits keep it from running out.
class UnexpectedQueue {
 public:
  static constexpr size_t kBlockBytes = 4096;
  static constexpr size_t blocks_for(size_t size) { return size == 0 ? 1 : (size + kBlockBytes - 1) / kBlockBytes; }

  /// A message, named by its first block.
  using Entry = uint32_t;
  static constexpr Entry kNone = ~Entry{0};

  /// One connection's messages, oldest first.
  struct Queue {
    Entry first = kNone;
    Entry last = kNone;
  };

  explicit UnexpectedQueue(size_t blocks);

  /// Fails only if the sender overspent.
  bool push(Queue& queue, int tag, Bytes message);
  /// Unlinks the oldest message with this tag, or with any. Returns kNone if there is none.
  Entry take(Queue& queue, std::optional<int> tag);
  size_t free_blocks() const { return free_.size(); }
  size_t size_of(Entry entry) const { return blocks_[entry].size; }
  /// Frees a taken message, after copying it to `to` unless that is null.
  void release(Entry entry, std::byte* to);

 private:
  struct Block {
    Entry next_block = kNone;
    Entry next_message = kNone;  ///< This and the rest hold in a message's first block.
    int tag = 0;
    uint32_t size = 0;
  };

  std::vector<Block> blocks_;
  std::vector<Entry> free_;  ///< Last in, first out, so that few pages are ever touched.
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace braid
