#pragma once

namespace braid {

/// Base of anything that a WorkList can hold. An object has one such base for each kind of list that it can be on at
/// the same time, told apart by `Kind`. It leaves its list when it is destroyed.
template <class Kind = void>
class Listed {
 public:
  Listed() = default;
  Listed(const Listed&) = delete;
  Listed& operator=(const Listed&) = delete;
  ~Listed() { unlink(); }

 private:
  template <class T, class K>
  friend class WorkList;

  bool linked() const { return next_ != this; }
  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = previous_ = this;
  }
  void link_before(Listed& other) {
    next_ = &other;
    previous_ = other.previous_;
    previous_->next_ = other.previous_ = this;
  }

  Listed* next_ = this;
  Listed* previous_ = this;
};

/// The objects that have work to do, in order of arrival, so that idle ones cost nothing. Never allocates.
template <class T, class Kind = void>
class WorkList {
 public:
  WorkList() = default;
  ~WorkList() {
    while (!empty()) pop();
  }

  bool empty() const { return !head_.linked(); }
  T& front() const { return static_cast<T&>(*head_.next_); }
  /// Whether the item is on any list of this kind.
  static bool listed(const T& item) { return static_cast<const Node&>(item).linked(); }

  /// Does nothing for an item that is on a list of this kind.
  void add(T& item) {
    if (Node& node = item; !node.linked()) node.link_before(head_);
  }
  static void remove(T& item) { static_cast<Node&>(item).unlink(); }
  T& pop() {
    T& item = front();
    remove(item);
    return item;
  }

  /// Visits each item once, and keeps those for which `work` returns true. `work` may add and remove any item.
  template <class Work>
  void visit(Work work) {
    if (empty()) return;
    // Most lists hold one item.
    if (head_.next_ == head_.previous_) {
      if (T& item = pop(); work(item)) add(item);
      return;
    }
    for (Unvisited rest(*this); !rest.list.empty();)
      if (T& item = rest.list.pop(); work(item)) add(item);
  }

  /// Moves the first item to the back.
  void rotate() {
    if (head_.next_ != head_.previous_) add(pop());
  }

 private:
  using Node = Listed<Kind>;

  /// Holds the items during a visit, and gives back those that an exception leaves.
  struct Unvisited {
    explicit Unvisited(WorkList& all) : owner(all) {
      list.head_.link_before(owner.head_);
      owner.head_.unlink();
    }
    ~Unvisited() {
      while (!list.empty()) owner.add(list.pop());
    }
    WorkList& owner;
    WorkList list;
  };

  Node head_;
};

}  // namespace braid
