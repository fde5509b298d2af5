// The work of all NICs of all hosts: their queue pairs, and the placing of what arrives.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "standin/bus/bus.h"
#include "standin/null_verbs/wire.h"
#include "standin/track/shared.h"

namespace braid::standin::track {

using null_verbs::Wire;

class Nics {
 public:
  struct Counts {
    std::array<uint64_t, kPorts> bytes_in{};
    uint64_t packets = 0;
    /// The sum of the times from a packet's modelled arrival until its bytes were in place.
    Wire::Time late{};
  };

  Nics(Shared& shared, Wire& wire) : shared_(shared), wire_(wire) {}

  /// Does what is due. Returns whether a process has posted anything.
  bool step();
  /// Runs the timers, and forgets processes that have died. Once in a millisecond is enough.
  void maintain();
  const Counts& counts() const { return counts_; }

 private:
  struct Work {
    Request request;
    std::vector<std::byte> bytes;
    uint32_t arrived = 0;
    bool delivered = false;
  };

  /// Where a NIC reads or writes. Without a process, it is on the GPU's bus.
  struct Place {
    pid_t process;
    uint64_t address;
  };

  /// A part of a work request that has arrived, and is to be placed.
  struct Packet {
    Place to;
    Place from;
    uint32_t length;
    Wire::Time arrival;
    const Work* ends;                 ///< Only for the last one.
    std::optional<uint64_t> receive;  ///< That its immediate takes.
    std::optional<bus::Lane> lane = {};
  };

  struct QueuePair {
    uint32_t number;
    pid_t process;
    Shape shape;
    Connection connection{};
    std::deque<Work> works = {};
    std::deque<uint64_t> receives = {};
    std::deque<Packet> packets = {};
    uint32_t life = 0;     ///< It changes when all work is dropped, so that late acknowledgements are ignored.
    uint32_t attempt = 0;  ///< It changes at a loss, so that the packets behind that are dropped.
    uint32_t timeouts = 0;
    std::optional<Wire::Time> resend_at = {};
  };

  struct Registered : Region {
    pid_t process;
  };

  Wire::Time now() const { return std::chrono::steady_clock::now() - start_; }
  QueuePair* find(uint32_t number);
  std::optional<Place> locate(pid_t process, const ibv_sge& range, uint32_t access) const;
  void complete(uint32_t queue, const ibv_wc& entry);

  void obey(pid_t process, const Command& command);
  void modify(QueuePair& pair, const Connection& connection);
  void post(QueuePair& pair, const Command& command);
  void transmit(const QueuePair& pair, Work& work);
  void arrive(QueuePair& pair, Work& work, uint32_t length);
  void lose(QueuePair& pair, Work& work, uint32_t length, bool times_out);
  void acknowledge(const QueuePair& pair, ibv_wc_status status);
  void fail(QueuePair& pair, ibv_wc_status status);

  void place(QueuePair& pair);
  void finish(QueuePair& pair, const Packet& packet);
  void place_all();
  /// Places all that has arrived, after which no memory is in use.
  void settle();

  Shared& shared_;
  Wire& wire_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::unordered_map<uint32_t, Registered> regions_;
  std::unordered_map<uint32_t, QueuePair> pairs_;
  std::vector<QueuePair*> placing_;
  std::vector<uint32_t> resending_;
  uint32_t next_to_check_ = 0;
  Counts counts_;
};

}  // namespace braid::standin::track
