#include <array>
#include <cstdint>

#include "base/lasting.h"
#include "host/gpu_copier.h"

namespace braid::host {
namespace {

/// Its primary context, which is the one that NCCL uses.
class CudaDevice {
 public:
  static constexpr const streams::Calls& kCalls = cuda::kStreams;

  CudaDevice(const GpuLibrary& library, int ordinal)
      : release_(library, cuda::kRelease),
        push_(library, cuda::kPush),
        pop_(library, cuda::kPop),
        copy_(library, cuda::kCopy) {
    library.call(cuda::kDevice, &device_, ordinal);
    library.call(cuda::kRetain, &context_, device_);
  }
  ~CudaDevice() { release_.attempt(device_); }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;

  int enter() const { return push_.attempt(context_); }
  void leave(int entered) const {
    if (void* left = nullptr; entered == 0) pop_.attempt(&left);
  }
  void copy(void* to, const void* from, size_t bytes, void* stream) const {
    copy_(reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from), bytes, stream);
  }

 private:
  Bound<int(int)> release_;
  Bound<int(void*)> push_;
  Bound<int(void**)> pop_;
  Bound<int(unsigned long long, unsigned long long, size_t, void*)> copy_;
  int device_ = 0;
  void* context_ = nullptr;
};

class Cuda final : public Gpu {
 public:
  explicit Cuda(const GpuLibrary& library)
      : library_{"CUDA", library.handle}, pointer_attributes_(library.need(cuda::kPointerAttributes)) {
    library.call(cuda::kInit, 0U);
    library.call(cuda::kVersion, &version_);
    count_ = library.count_gpus(cuda::kCount);
    for (int ordinal = 0; ordinal < count_; ++ordinal) {
      int device = 0;
      library.call(cuda::kDevice, &device, ordinal);
      // A driver refuses an attribute that is newer than itself.
      const auto has = [&](int attribute, int bits = ~0) {
        int value = 0;
        return library.need(cuda::kDeviceAttribute)(&value, attribute, device) == 0 && (value & bits) != 0;
      };
      flushes_ = flushes_ && has(cuda::kFlushOptions, cuda::kFlushFromHost);
      dmabuf_ = dmabuf_ && has(cuda::kDmabuf);
      rdma_ = rdma_ && has(cuda::kRdmaWithVmm);
      // CUDA has no attribute for C2C itself. A GPU on PCIe lacks these, even with HMM.
      coherent_ = coherent_ || (has(cuda::kHostPageTables) && has(cuda::kHostAtomics));
    }
  }

  Vendor vendor() const override { return Vendor::nvidia; }
  int count() const override { return count_; }
  const GpuLibrary& library() const override { return library_; }
  bool dmabuf() const override { return dmabuf_; }
  bool coherent() const override { return coherent_; }
  bool allocates_for_rdma() const override { return rdma_; }
  std::unique_ptr<gin::Copier> open_copier(int ordinal) const override {
    return open_gpu_copier<CudaDevice>(library_, ordinal);
  }

  // With C2C the driver's own order says nothing of writes that come by PCIe.
  bool flush_writes(const void* address) const override {
    auto* const flush = library_.find(cuda::kFlushWrites);
    const auto ordinal = flush != nullptr && flushes_ && !coherent_ ? device_of(address) : std::nullopt;
    if (!ordinal) return false;
    const CudaDevice device(library_, *ordinal);
    const int entered = device.enter();
    const bool flushed = entered == 0 && flush(cuda::kCurrentContext, cuda::kToOwner) == 0;
    device.leave(entered);
    return flushed;
  }

  std::optional<int> device_of(const void* address) const override {
    int type = 0;
    int managed = 0;
    int ordinal = -1;
    std::array attributes{cuda::kMemoryType, cuda::kIsManaged, cuda::kOrdinal};
    std::array<void*, attributes.size()> values{&type, &managed, &ordinal};
    if (pointer_attributes_(attributes.size(), attributes.data(), values.data(),
                            reinterpret_cast<uintptr_t>(address)) != 0)
      return std::nullopt;
    return type == cuda::kDeviceMemory && managed == 0 ? std::optional(ordinal) : std::nullopt;
  }

  std::string description() const override {
    return formatted("CUDA {}.{}, {} GPU{}, {}DMA-BUF{}", version_ / 1000, version_ % 1000 / 10, count_,
                     count_ == 1 ? "" : "s", dmabuf_ ? "" : "no ", coherent_ ? ", C2C" : "");
  }

 private:
  GpuLibrary library_;
  decltype(cuda::kPointerAttributes)::Call pointer_attributes_;
  int version_ = 0;
  int count_ = 0;
  bool dmabuf_ = true;
  bool rdma_ = true;
  bool flushes_ = true;
  bool coherent_ = false;
};

}  // namespace

const Gpu* start_cuda(const GpuLibrary& library) { return &lasting<std::optional<Cuda>>().emplace(library); }

}  // namespace braid::host
