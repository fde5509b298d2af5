// What one-sided transfers need of a GPU runtime.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

namespace braid::gin {

/// Copies between one GPU and pinned host memory, beside whatever kernel is running. Errors are thrown.
class Copier {
 public:
  /// Copies of one queue run in order. The queues do not wait for each other.
  enum class Queue { outgoing, incoming, signals };
  static constexpr size_t kQueues = 3;

  class Mark {
   public:
    virtual ~Mark() = default;
    virtual void set(Queue queue) = 0;
    /// Whether the copies that were on that queue at the last `set` are done.
    virtual bool reached() = 0;
  };

  virtual ~Copier() = default;
  /// These two may block, and may be called while another thread copies. The memory lives as long as the copier.
  virtual std::span<std::byte> pin(size_t bytes) = 0;
  virtual std::unique_ptr<Mark> make_mark() = 0;

  virtual void copy(Queue queue, void* to, const void* from, size_t bytes) = 0;
  /// Waits for all copies.
  virtual void settle() noexcept = 0;
  /// Set by whoever is changing signals on this GPU. All copiers of one GPU have the same.
  virtual std::atomic_flag& turn() = 0;
};

class Copiers {
 public:
  /// The GPU that holds this address. Throws if none does.
  virtual int gpu_of(const void* address) const = 0;
  virtual std::unique_ptr<Copier> open(int gpu) const = 0;

 protected:
  ~Copiers() = default;
};

}  // namespace braid::gin
