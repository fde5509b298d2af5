// Where buffers live: in host memory, or on the GPU that NCCL would pair with the device.
#pragma once

#include <memory>
#include <string>

#include "cli/driver/comm.h"
#include "cli/driver/memory_choice.h"
#include "host/gpu_memory.h"

namespace braid::cli {

/// As made by default, it is host memory.
struct Placement {
  /// GPU memory, if the choice allows it and the device can reach it. Fails if the choice insists and it cannot.
  /// Of several GPUs that are equally near, `turn` picks one.
  static Placement choose(const Context& context, int device, const MemoryChoice& choice, int turn);

  bool on_gpu() const { return memory != nullptr; }
  /// Such as "GPU 3, by DMA-BUF".
  std::string description() const;

  std::string why_host;
  std::shared_ptr<host::GpuMemory> memory;
  int ordinal = -1;
  bool amd = false;
  bool takes_address = false;  ///< The device takes GPU memory in regMr.
  bool takes_dmabuf = false;   ///< The device, the GPU and the settings all allow a DMA-BUF.
  bool by_dmabuf = false;      ///< Which of the two is used. At first it is what NCCL or RCCL would choose.
  bool by_pcie = false;
  bool flushes = false;  ///< NCCL would call iflush after a receive.
};

/// A registered buffer. The CPU works on `bytes()`, which for GPU memory is a copy that the caller keeps up to date.
class Region {
 public:
  Region(const Comm& comm, size_t size, Placement where = {});

  Bytes bytes() const { return pages_.bytes(); }
  /// These take a stretch of `bytes()`.
  Part part(Bytes within, int tag = 0) const { return registration_.part(actual(within), tag); }
  void store(Bytes within) const;
  void load(Bytes within) const;

  const Placement placement;

 private:
  struct Allocation {
    Allocation(host::GpuMemory* owner, size_t size) : memory(owner), bytes(owner ? owner->allocate(size) : Bytes()) {}
    ~Allocation();
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;

    host::GpuMemory* memory;
    Bytes bytes;
  };

  Bytes actual(Bytes within) const;
  Registration register_with(const Comm& comm) const;

  Pages pages_;
  Allocation on_gpu_;
  Registration registration_;
};

}  // namespace braid::cli
