// The process's GPU runtime, CUDA or HIP. It is loaded at run time, so one build serves NCCL and RCCL.
#pragma once

#include <optional>
#include <string>

#include "gin/copier.h"

namespace braid::host {

struct GpuLibrary;

/// Only a copier or a flush may create a context. Any thread may call it, with or without a current context.
class Gpu {
 public:
  enum class Vendor { nvidia, amd };

  struct FlushPage {
    std::span<std::byte> bytes;
    int dmabuf = -1;  ///< If it was to be exported.
    uint64_t dmabuf_offset = 0;
  };

  /// Null if the process has no usable GPU runtime. The first call decides, and the result lives as long as the
  /// process.
  static const Gpu* find();

  virtual ~Gpu() = default;
  virtual Vendor vendor() const = 0;
  virtual int count() const = 0;
  virtual const GpuLibrary& library() const = 0;
  /// The ordinal of the GPU that holds this address; nothing for host memory, pinned or not, and for managed memory.
  /// It may take the runtime's locks, so keep it off the data path.
  virtual std::optional<int> device_of(const void* address) const = 0;
  /// Whether NCCL or RCCL can export DMA-BUFs here.
  virtual bool dmabuf() const = 0;
  /// Whether GPU and CPU are joined by C2C, as on GH200.
  virtual bool coherent() const = 0;
  /// Whether memory of the virtual memory API can be allocated as fit for RDMA.
  virtual bool allocates_for_rdma() const = 0;
  /// Makes what NICs have written visible to the GPU that holds this address. Returns whether that is proved.
  virtual bool flush_writes(const void* /*address*/) const { return false; }
  /// Where a read of the payload is no flush, as on AMD's GPUs: a page of this GPU to write and read instead. It lasts
  /// as long as the process, since freeing it would wait for all kernels.
  virtual std::optional<FlushPage> flush_page(int /*ordinal*/, bool /*exported*/) const { return {}; }
  virtual std::unique_ptr<gin::Copier> open_copier(int ordinal) const = 0;
  virtual std::string description() const = 0;
};

}  // namespace braid::host
