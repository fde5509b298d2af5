#pragma once

#include <cassert>
#include <cstddef>

namespace braid {

/// Base of anything that a WorkList can hold.
class Listed {
  template <class T>
  friend class WorkList;
  Listed* next_ = nullptr;
  bool listed_ = false;
};

/// The objects that have work to do, in order of arrival, so that idle ones cost a poll nothing. Never allocates.
template <class T>
class WorkList {
 public:
  bool empty() const { return size_ == 0; }

  /// Does nothing for an item that is already here.
  void add(T& item) {
    Listed& node = item;
    if (node.listed_) return;
    node.listed_ = true;
    node.next_ = nullptr;
    (empty() ? first_ : last_->next_) = &node;
    last_ = &node;
    ++size_;
  }

  void remove(T& item) {
    if (static_cast<Listed&>(item).listed_) visit([&](T& other) { return &other != &item; });
  }

  /// Visits each item once, and keeps those for which `work` returns true.
  template <class Work>
  void visit(Work work) {
    for (size_t left = size_; left > 0; --left) {
      T& item = pop();
      if (work(item)) add(item);
    }
  }

  /// Moves the first item to the back.
  void rotate() {
    if (size_ > 1) add(pop());
  }

 private:
  T& pop() {
    Listed* node = first_;
    assert(node != nullptr);
    first_ = node->next_;
    node->listed_ = false;
    --size_;
    return static_cast<T&>(*node);
  }

  Listed* first_ = nullptr;
  Listed* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace braid
