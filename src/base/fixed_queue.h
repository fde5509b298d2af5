#pragma once

#include <array>
#include <cassert>
#include <cstddef>

namespace braid {

/// A first-in, first-out queue that never allocates. For one thread.
template <class T, size_t Capacity>
class FixedQueue {
 public:
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == Capacity; }
  size_t size() const { return size_; }

  T& operator[](size_t i) { return items_[(first_ + i) % Capacity]; }
  T& front() { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }

  void push(const T& item) {
    assert(!full());
    (*this)[size_++] = item;
  }
  T pop() { return take(0); }
  void clear() { size_ = 0; }

  /// Removes the item at `i`, at a cost that grows with `i`.
  T take(size_t i) {
    assert(i < size_);
    T item = (*this)[i];
    for (; i > 0; --i) (*this)[i] = (*this)[i - 1];
    first_ = (first_ + 1) % Capacity;
    --size_;
    return item;
  }

  /// The position of the first item that matches, or size().
  template <class Predicate>
  size_t find(Predicate matches) {
    size_t i = 0;
    while (i < size_ && !matches((*this)[i])) ++i;
    return i;
  }

 private:
  std::array<T, Capacity> items_{};
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace braid
