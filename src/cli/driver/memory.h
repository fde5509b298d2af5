// Buffers, and the patterns that show whether they arrived.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <span>

namespace braid::cli {

using Bytes = std::span<std::byte>;

/// Zeroed pages of their own, so that any access after their end of life faults.
class Pages {
 public:
  enum class Scope { process, with_children };

  explicit Pages(size_t size, Scope scope = Scope::process);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  Bytes bytes() const { return bytes_; }
  /// Makes every access fault, while keeping the address from being used again.
  void revoke();

 private:
  Bytes bytes_;
};

/// A value that a process shares with the children that it forks afterwards. T may own nothing.
template <typename T>
class Shared {
 public:
  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }

 private:
  Pages pages_{sizeof(T), Pages::Scope::with_children};
  T* value_ = new (pages_.bytes().data()) T{};
};

/// The pattern depends on the seed and on the position, so that stale, shifted and swapped bytes all show.
void fill_pattern(Bytes bytes, uint64_t seed);
/// The offset of the first byte from `from` on that is not as fill_pattern() would leave it.
std::optional<size_t> first_wrong(Bytes bytes, uint64_t seed, size_t from = 0);

void poison(Bytes bytes);
/// The offset of the first byte that is not as poison() left it.
std::optional<size_t> first_written(Bytes bytes);

}  // namespace braid::cli
