#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "core/limits.h"

namespace braid {

class Connection;

/// Owns a context's connections, and finds one by the place that an immediate or a cookie names.
class ConnectionTable {
 public:
  explicit ConnectionTable(Sequence first_sequence);
  ~ConnectionTable();

  Connection* at(size_t place) const { return place < places_.size() ? places_[place].connection.get() : nullptr; }
  size_t places() const { return places_.size(); }
  bool empty() const { return free_.size() + barred_ == places_.size(); }
  bool full() const { return free_.empty() && places_.size() == kMaxConnections; }

  /// The id that `add` expects next. The table must not be full.
  ConnectionId next_id();
  void add(std::unique_ptr<Connection> connection) noexcept;
  void destroy(Connection& connection) noexcept;

 private:
  struct Place {
    std::unique_ptr<Connection> connection;
    ConnectionId next_id;
  };

  ConnectionId first_id_;
  std::vector<Place> places_;
  std::deque<size_t> free_;
  size_t barred_ = 0;  ///< Places that are never used again, as a late write would complete a buffer of the next user.
};

}  // namespace braid
