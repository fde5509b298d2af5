// Parts of the emulated devices that lie in memory which several processes map. All are valid as zeros.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace braid::standin {

inline bool is_alive(pid_t process) { return process != 0 && (::kill(process, 0) == 0 || errno != ESRCH); }

/// Maps a sparse file. Returns null if that fails.
template <class Contents>
Contents* map_sparse(int file) {
  if (file < 0 || ::ftruncate(file, sizeof(Contents)) != 0) return nullptr;
  void* pages = ::mmap(nullptr, sizeof(Contents), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (pages == MAP_FAILED) return nullptr;
  // Reading ahead, or dumping core, would fill in gigabytes of holes.
  ::madvise(pages, sizeof(Contents), MADV_RANDOM);
  ::madvise(pages, sizeof(Contents), MADV_DONTDUMP);
  return static_cast<Contents*>(pages);
}

template <class Contents>
Contents* map_sparse(const std::string& path) {
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  auto* contents = map_sparse<Contents>(file);
  if (file >= 0) ::close(file);
  return contents;
}

/// Makes a file that goes with this process. Returns the path by which others open it.
inline std::string make_memory_file() {
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(::memfd_create("stand-in", MFD_CLOEXEC));
}

/// A lock that its holder's death releases. It must be initialised.
class SharedMutex {
 public:
  void initialise() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &attributes);
  }
  void lock() { acquired(pthread_mutex_lock(&mutex_)); }
  bool try_lock() { return acquired(pthread_mutex_trylock(&mutex_)); }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  bool acquired(int result) { return result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(&mutex_) == 0); }

  pthread_mutex_t mutex_;
};

/// For a data path that is timed: a thread that slept would take far longer to wake than the lock is held.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) ::sched_yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

/// One thread at a time may add to it, while one takes from it.
template <class Item, size_t kCapacity>
class Ring {
 public:
  void reset(uint32_t size) {
    size_ = size;
    head_ = tail_ = 0;
  }
  uint64_t added() const { return tail_.load(std::memory_order_acquire); }
  uint64_t taken() const { return head_.load(std::memory_order_acquire); }
  uint64_t count() const { return added() - taken(); }
  bool full() const { return count() == size_; }

  /// The place of the next item, which `add` then hands over.
  Item& back() { return items_[added() % size_]; }
  void add() { tail_.store(added() + 1, std::memory_order_release); }
  void push(const Item& item) {
    back() = item;
    add();
  }

  const Item& front() const { return items_[taken() % size_]; }
  void drop() { head_.store(taken() + 1, std::memory_order_release); }
  Item pop() {
    const Item item = front();
    drop();
    return item;
  }

 private:
  static constexpr size_t kCacheLine = 64;

  uint32_t size_;
  alignas(kCacheLine) std::atomic<uint64_t> head_;
  alignas(kCacheLine) std::atomic<uint64_t> tail_;
  alignas(kCacheLine) std::array<Item, kCapacity> items_;
};

/// Things that a process holds until it releases them or dies. The lowest free number is used first, as a NIC does.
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

}  // namespace braid::standin
