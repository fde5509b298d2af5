// Looks at GPU memory while a message arrives in it, as NCCL's kernels do.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "cli/driver/placement.h"

namespace braid::cli {

/// How LL and LL128 lay a message out. Each line ends in a flag, which tells the GPU that the line has arrived.
struct Lines {
  static constexpr uint32_t kLlBytes = 8;

  /// LL's flag is the upper half of its line, and LL128's is its last word.
  size_t flag_bytes() const { return bytes == kLlBytes ? 4 : 8; }
  /// The flag, in both halves of a word.
  uint64_t flags() const { return uint64_t{flag} << 32U | flag; }
  Bytes flag_at(Bytes message, size_t line) const { return message.subspan(line * bytes, bytes).last(flag_bytes()); }
  bool is_flagged(Bytes message, size_t line) const;
  void set_flags(Bytes message) const;

  uint32_t bytes = 0;  ///< Of one line. 0 for the Simple protocol, which has none.
  uint32_t flag = 0;
};

/// It keeps each line as it was when its flag first showed, and all else as it is when `stop` is called.
class Onlooker {
 public:
  static constexpr size_t kMostBytes = size_t{1} << 20U;

  /// A kernel if the GPU can run ours, and otherwise copies. The region must have kMostBytes.
  static std::unique_ptr<Onlooker> of(const Region& region);
  virtual ~Onlooker() = default;

  /// Watches the first bytes of the region, which are whole lines.
  virtual void start(size_t size, const Lines& lines) = 0;
  /// Returns whether every line has shown its flag.
  virtual bool poll() = 0;
  virtual void stop() = 0;
  /// What it saw, once it has been stopped. That lasts until the next start.
  virtual Bytes seen() = 0;
  virtual std::string description() const = 0;
};

}  // namespace braid::cli
