// A completion does not prove that a write has reached GPU memory. A read through the same NIC does.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <functional>

#include "core/connection.h"

namespace braid {

/// A flush through several NICs.
struct Flush {
  NicSet nics = 0;  ///< Those still to do.
  const Region* region = nullptr;
  const std::byte* byte = nullptr;
  std::array<FlushMark, kMaxNics> marks{};

  /// Returns whether it is done.
  bool advance(Port& port) {
    for (NicSet left = nics; left != 0 && region != nullptr; left &= left - 1)
      if (const int nic = std::countr_zero(left); port.flush(nic, *region, byte, marks[nic]))
        nics &= ~(NicSet{1} << nic);
    return nics == 0;
  }
  bool uses(const Region& other) const { return nics != 0 && region == &other; }
  /// Its region may be gone, so it will never be done.
  void abandon() { region = nullptr; }
};

/// The flushes that NCCL asks of one connection.
///
/// NCCL takes a null request for a flush that is done, so `start` cannot give way to whoever holds the station. It
/// touches only what belongs to the thread that makes the connection's data calls.
class Flushes {
 public:
  explicit Flushes(Connection& connection) {
    for (Slot& slot : slots_) slot.connection = &connection;
  }

  /// These NICs wrote to a receive that has just finished.
  void owe(NicSet nics) { owed_ |= nics; }

  Request& start(const Region& region, const std::byte* byte) {
    auto* const slot = std::ranges::find_if(slots_, [](const Slot& each) { return !each.taken; });
    if (slot == slots_.end())
      throw Error(Fault::usage, "{} flushes are open on one connection; test them before starting more", slots_.size());
    // With nothing owed, the last flush was for this receive too, and it may not be done yet.
    if (owed_ != 0) last_ = std::exchange(owed_, 0);
    slot->flush = {last_, &region, byte};
    slot->taken = true;
    return *slot;
  }

  bool owns(const Request& request) const {
    const Request* first = &slots_.front();
    const Request* last = &slots_.back();
    return std::less_equal<>()(first, &request) && std::less_equal<>()(&request, last);
  }
  static bool finish(Request& request, Port& port) {
    auto& slot = static_cast<Slot&>(request);
    if (!slot.flush.advance(port)) return false;
    slot.taken = false;
    return true;
  }
  bool use(const Region& region) const {
    return std::ranges::any_of(slots_, [&](const Slot& slot) { return slot.taken && slot.flush.uses(region); });
  }
  void abandon() {
    for (Slot& slot : slots_)
      if (slot.taken) slot.flush.abandon();
  }

 private:
  struct Slot : Request {
    std::atomic<bool> taken = false;
    Flush flush;
  };

  std::array<Slot, kMaxReceives> slots_;
  NicSet owed_ = 0;
  NicSet last_ = 0;
};

}  // namespace braid
