// What the NICs know. It lies in a sparse file that every process on the device maps, and starts as zeros.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "standin/efa/model.h"
#include "standin/shared_memory.h"

namespace braid::efa_device {

using standin::is_alive;
using standin::Ring;
using standin::SharedMutex;
using standin::Table;

class NicState {
 public:
  Health health() const { return packets_left_ > 0 ? Health::up : fate_.load(); }
  void set_health(Health health, uint32_t after);
  void count_packet();

 private:
  std::atomic<Health> fate_;
  std::atomic<int64_t> packets_left_;
};

/// A protection domain. A peer holds its lock while it uses anything in it, so taking the lock ends that use.
struct DomainState {
  SharedMutex mutex;
  uint32_t nic;
  std::array<std::atomic<uint32_t>, kMostNics> address_handles;  ///< How many it has for each NIC.
};

struct RegionState {
  std::atomic<uint32_t> key;  ///< 0 while it is not registered.
  uint32_t uses;              ///< Of this place in the table, so that a stale key is refused.
  uint32_t domain;
  uint32_t access;
  uint64_t address;
  uint64_t length;
  uint64_t on_bus;  ///< Where `address` is, for GPU memory. Otherwise 0.
};

struct Completion {
  uint64_t id = 0;
  uint32_t length = 0;
  uint32_t immediate = 0;
  uint16_t queue_pair = 0;
  uint16_t source_queue_pair = 0;
  uint16_t source_ah = kUnknownAh;
  uint8_t source_nic = 0;
  uint8_t opcode = 0;
  Status status = Status::ok;
  bool has_immediate = false;
  bool unsolicited = false;
};

struct CompletionQueueState {
  /// Counts one that is about to be queued, on either side. The NIC does not guard against overrun.
  void occupy();

  uint32_t size;
  std::atomic<uint32_t> occupied;
  Ring<Completion, kMostCompletions> received;
};

struct Receive {
  uint64_t id;
  uint32_t count;
  std::array<ibv_sge, kMostReceiveSegments> segments;
};

struct QueuePairState {
  std::atomic<bool> receiving;
  std::atomic<uint32_t> domain;
  uint32_t port;  ///< On the track, if there is one.
  uint32_t qkey;
  uint32_t receive_queue;
  bool takes_unsolicited_writes;
  Ring<Receive, kMostReceives> receives;
};

struct Hardware {
  static constexpr uint32_t kRegions = 1 << 16;

  /// Whether the key gives this access to all of the range.
  bool permits(uint32_t domain, const ibv_sge& range, uint32_t access);
  bool permits(uint32_t domain, std::span<const ibv_sge> ranges, uint32_t access);

  bool initialised;
  std::array<NicState, kMostNics> nics;
  Table<DomainState, 2048> domains;
  Table<RegionState, kRegions> regions;
  Table<CompletionQueueState, 2048> completion_queues;
  Table<QueuePairState, 2048> queue_pairs;
};

Hardware& hardware();

ibv_gid gid_of(uint32_t nic);

}  // namespace braid::efa_device
