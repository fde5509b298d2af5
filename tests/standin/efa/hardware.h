// What the NICs know. It lies in a sparse file that every process on the device maps, and starts as zeros.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <span>

#include "standin/efa/model.h"

namespace braid::efa_device {

/// A lock that its holder's death releases.
class SharedMutex {
 public:
  void initialise();
  void lock();
  bool try_lock();
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  bool acquired(int result);

  pthread_mutex_t mutex_;
};

/// Its owner is at one end, and takes no lock. Whoever is at the other holds the lock of the owner's domain.
template <class Item, size_t kCapacity>
class Ring {
 public:
  void reset(uint32_t size) {
    size_ = size;
    head_ = tail_ = 0;
  }
  uint64_t count() const { return tail_ - head_; }
  void push(const Item& item) {
    items_[tail_ % size_] = item;
    ++tail_;
  }
  Item pop() {
    const Item item = items_[head_ % size_];
    ++head_;
    return item;
  }

 private:
  uint32_t size_;
  std::atomic<uint64_t> head_;
  std::atomic<uint64_t> tail_;
  std::array<Item, kCapacity> items_;
};

bool is_alive(pid_t process);

/// Things that a process holds until it releases them or dies. The lowest free number is used first, as the NIC does.
template <class Item, uint32_t kCount>
class Table {
 public:
  static constexpr uint32_t kSize = kCount;

  std::optional<uint32_t> claim(pid_t claimant) {
    // Asking whether an owner lives takes a system call, so that waits until nothing else is free.
    for (const bool from_the_dead : {false, true}) {
      for (uint32_t number = 0; number < kCount; ++number) {
        pid_t holder = owners_[number];
        const bool free = holder == 0 || (from_the_dead && !is_alive(holder));
        if (free && owners_[number].compare_exchange_strong(holder, claimant)) return number;
      }
    }
    return {};
  }
  void release(uint32_t number) { owners_[number] = 0; }
  pid_t owner(uint32_t number) const { return owners_[number]; }
  Item& operator[](uint32_t number) { return items_[number]; }

 private:
  std::array<std::atomic<pid_t>, kCount> owners_;
  std::array<Item, kCount> items_;
};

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
