// A completion does not prove that a write has reached GPU memory. A read through the same NIC does.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/session/connection.h"

namespace braid {

/// The NICs that may have written to some GPU memory.
struct Writers {
  NicSet counted = 0;  ///< The message holds bytes that they wrote.
  /// Their paths were fenced, and whatever they wrote without a completion has been sent again. Their flush is tried,
  /// but is not needed.
  NicSet fenced = 0;

  NicSet all() const { return counted | fenced; }
  Writers among(NicSet nics) const { return {counted & nics, fenced & nics}; }
  void add(Writers other) { *this = {counted | other.counted, fenced | other.fenced}; }
};

/// A flush through several NICs. Where one cannot give proof, the GPU's runtime is asked. Failing that, the NIC has
/// the peer timeout to recover.
struct Flush {
  Writers writers;  ///< The NICs that have yet to be flushed.
  const Region* region = nullptr;
  const std::byte* byte = nullptr;
  std::array<FlushMark, kMaxNics> marks{};
  std::optional<Time> troubled_since;

  /// Returns whether it is done. Throws if it never will be.
  bool advance(const Connection& connection) { return writers.all() == 0 || ask_nics(connection); }
  bool uses(const Region& other) const { return writers.all() != 0 && region == &other; }
  /// Its region may be gone, so it will never be done.
  void abandon() { region = nullptr; }
  bool abandoned() const { return writers.all() != 0 && region == nullptr; }

 private:
  bool ask_nics(const Connection& connection);
  void on_trouble(const Connection& connection, size_t nic);
};

/// The flushes that NCCL asks of one connection.
///
/// NCCL takes a null request for a flush that is done, so `start` cannot give way to whoever holds the context. It
/// touches only what belongs to the thread that makes the connection's data calls.
class Flushes {
 public:
  explicit Flushes(Connection& connection) : slots_(connection.local().identity().gpu_memory ? kMaxReceives : 0) {
    for (Slot& slot : slots_) slot.connection = &connection;
  }

  /// These NICs wrote to a receive that has just finished.
  void owe(Writers writers) { owed_.add(writers); }

  Request& start(const Region& region, const std::byte* byte) {
    const auto slot = std::ranges::find_if(slots_, [](const Slot& each) { return !each.taken; });
    if (slot == slots_.end())
      throw Error(Fault::usage, "{} flushes are open on one connection; test them before starting more", slots_.size());
    // With nothing owed, the last flush was for this receive too, and it may not be done yet.
    if (owed_.all() != 0) last_ = std::exchange(owed_, {});
    slot->flush = {last_, &region, byte};
    slot->taken = true;
    return *slot;
  }

  bool owns(const Request& request) const {
    const auto address = reinterpret_cast<uintptr_t>(&request);
    return address - reinterpret_cast<uintptr_t>(slots_.data()) < slots_.size() * sizeof(Slot);
  }
  static const Flush& of(const Request& request) { return static_cast<const Slot&>(request).flush; }
  static bool finish(Request& request) {
    auto& slot = static_cast<Slot&>(request);
    if (!slot.flush.advance(*slot.connection)) return false;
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

  std::vector<Slot> slots_;  ///< Empty where the NICs reach only host memory.
  Writers owed_;
  Writers last_;
};

}  // namespace braid
