#include "cli/driver/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "cli/driver/guarded.h"
#include "cli/driver/outcome.h"
#include "cli/driver/trail.h"

namespace braid::cli {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kBlockWords = 512;
constexpr size_t kBlock = kBlockWords * kWord;
using Block = std::array<uint64_t, kBlockWords>;

uint64_t scramble(uint64_t value) {
  value = (value + 1) * 0x9E3779B97F4A7C15U;
  return value ^ (value >> 29U);
}

/// Hands `visit` each stretch of `bytes` with the pattern that belongs there, until it returns false.
template <typename Visit>
void walk(Bytes bytes, uint64_t seed, Visit visit) {
  const uint64_t base = scramble(scramble(seed));
  Block block;
  for (size_t offset = 0; offset < bytes.size(); offset += kBlock) {
    const Bytes stretch = bytes.subspan(offset, std::min(kBlock, bytes.size() - offset));
    for (size_t word = 0; word * kWord < stretch.size(); ++word) block[word] = scramble(base + offset / kWord + word);
    if (!visit(offset, stretch, reinterpret_cast<const std::byte*>(block.data()))) return;
    note_progress();
  }
}

}  // namespace

Pages::Pages(size_t size, Scope scope) {
  size = std::max<size_t>(size, 1);
  const int flags = MAP_ANONYMOUS | (scope == Scope::process ? MAP_PRIVATE : MAP_SHARED);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  require(start != MAP_FAILED, "cannot allocate {} bytes: {}", size, describe_errno(errno));
  bytes_ = {static_cast<std::byte*>(start), size};
}

Pages::~Pages() { munmap(bytes_.data(), bytes_.size()); }

void Pages::revoke() { require_system(mprotect(bytes_.data(), bytes_.size(), PROT_NONE) == 0, "protect a buffer"); }

void fill_pattern(Bytes bytes, uint64_t seed) {
  walk(bytes, seed, [](size_t /*offset*/, Bytes stretch, const std::byte* pattern) {
    std::memcpy(stretch.data(), pattern, stretch.size());
    return true;
  });
}

std::optional<size_t> first_wrong(Bytes bytes, uint64_t seed, size_t from) {
  std::optional<size_t> wrong;
  walk(bytes, seed, [&](size_t offset, Bytes stretch, const std::byte* pattern) {
    if (std::memcmp(stretch.data(), pattern, stretch.size()) == 0) return true;
    for (size_t i = 0; i < stretch.size() && !wrong; ++i) {
      if (offset + i >= from && stretch[i] != pattern[i]) wrong = offset + i;
    }
    return !wrong;
  });
  return wrong;
}

void poison(Bytes bytes) {
  std::fill(bytes.begin(), bytes.end(), kPoison);
  note_progress();
}

std::optional<size_t> first_written(Bytes bytes) {
  const auto found = std::find_if(bytes.begin(), bytes.end(), [](std::byte byte) { return byte != kPoison; });
  if (found == bytes.end()) return std::nullopt;
  return found - bytes.begin();
}

}  // namespace braid::cli
