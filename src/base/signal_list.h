#pragma once

#include <atomic>
#include <utility>

#include "base/work_list.h"

namespace braid {

/// Base of anything that a SignalList can hold.
template <class Kind>
class Signalled : public Listed<Kind> {
  template <class T, class K>
  friend class SignalList;
  std::atomic<bool> pending_ = false;
  Signalled* next_pending_ = nullptr;
};

/// A WorkList that any thread can add to without a lock. One thread at a time works on it.
template <class T, class Kind>
class SignalList : public WorkList<T, Kind> {
 public:
  /// What was stored before this is seen by whoever takes the item.
  void signal(T& item) {
    Node& node = item;
    if (node.pending_.exchange(true)) return;
    node.next_pending_ = newest_.load(std::memory_order_relaxed);
    while (!newest_.compare_exchange_weak(node.next_pending_, &node)) continue;
  }

  /// Puts the signalled items on the list.
  void gather() {
    if (newest_.load() == nullptr) return;
    Node* oldest = nullptr;
    for (Node* node = newest_.exchange(nullptr); node != nullptr;) {
      Node* earlier = std::exchange(node->next_pending_, oldest);
      oldest = std::exchange(node, earlier);
    }
    while (oldest != nullptr) {
      Node& node = *std::exchange(oldest, oldest->next_pending_);
      node.pending_.exchange(false);
      this->add(static_cast<T&>(node));
    }
  }

  /// No thread may signal the item any more.
  void forget(T& item) {
    gather();
    this->remove(item);
  }

 private:
  using Node = Signalled<Kind>;

  std::atomic<Node*> newest_ = nullptr;
};

}  // namespace braid
