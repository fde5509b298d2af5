#include "core/session/connection_table.h"

#include "core/session/connection.h"

namespace braid {

ConnectionTable::ConnectionTable(Sequence first_sequence)
    : first_id_(first_sequence / kMaxConnections * kMaxConnections) {}

ConnectionTable::~ConnectionTable() = default;

ConnectionId ConnectionTable::next_id() {
  if (free_.empty()) {
    places_.push_back({nullptr, first_id_ + places_.size()});
    ++barred_;
    free_.push_back(places_.size() - 1);
    --barred_;
  }
  return places_[free_.front()].next_id;
}

void ConnectionTable::add(std::unique_ptr<Connection> connection) noexcept {
  Place& place = places_[free_.front()];
  place = {std::move(connection), place.next_id + kMaxConnections};
  free_.pop_front();
}

void ConnectionTable::destroy(Connection& connection) noexcept {
  const size_t place = connection.id() % kMaxConnections;
  if (connection.expects_late_writes() || !despite_no_memory([&] { free_.push_back(place); })) ++barred_;
  places_[place].connection.reset();
}

}  // namespace braid
