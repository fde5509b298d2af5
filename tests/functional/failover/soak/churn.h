// What a host does in the soak: it keeps many connections going, and replaces each one that ends.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/clock.h"
#include "functional/failover/soak/talk.h"

namespace braid::test {

/// The first seats are of a communicator that lasts. The others' is replaced again and again.
constexpr size_t kLastingSeats = 28;
constexpr size_t kSeats = 32;
/// Only a hang keeps a connection still for so long. Under TSan on a busy machine, 100 s are not enough.
constexpr Duration kPatience = std::chrono::minutes(10);

/// The two hosts' side channel, and what the test can see of them, in shared memory.
struct Board {
  /// A place for one connection after another. Each number is that of the latest one to have got so far.
  struct Seat {
    bool vacant() const { return closed[kEast] == begun && closed[kWest] == begun; }

    std::atomic<uint64_t> begun;
    std::atomic<uint64_t> offered;
    std::atomic<uint64_t> aborted;
    std::array<std::atomic<uint64_t>, 2> connected;
    std::array<std::atomic<uint64_t>, 2> closed;
    std::atomic<Time> moved;
    cli::Handle handle;
  };

  std::array<Seat, kSeats> seats;
  std::atomic<bool> admitting;  ///< Whether the east begins connections. Change it only between the east's steps.
  std::atomic<uint64_t> renewals;
  std::atomic<uint64_t> connections;
  std::atomic<uint64_t> aborts;
  std::atomic<uint64_t> messages;
  std::atomic<uint64_t> bytes;
};

/// No call waits for the other host, so connections are made and closed beside traffic and through faults.
class Churn {
 public:
  Churn(Side side, cli::Net& net, Board& board, uint64_t seed);

  void step();

 private:
  struct Call {
    Call(uint64_t nth, uint64_t seed, cli::Context& within) : number(nth), script(seed), context(within) {}

    uint64_t number;
    Script script;
    cli::Context& context;
    std::optional<cli::Listener> listener;
    std::optional<cli::Dialer> dialer;
    std::optional<Talk> talk;
  };

  void admit();
  void begin(size_t seat);
  void connect(Board::Seat& seat, Call& call) const;
  /// Returns whether this end is to be closed.
  bool converse(Board::Seat& seat, Call& call) const;
  void end(size_t seat);

  Side side_;
  Board& board_;
  uint64_t seed_;
  cli::Context lasting_;
  std::optional<cli::Context> passing_;
  uint64_t renewals_ = 0;
  size_t admitted_to_passing_ = 0;
  std::array<std::unique_ptr<Call>, kSeats> calls_;
};

}  // namespace braid::test
