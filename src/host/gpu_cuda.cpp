#include <array>
#include <cstdint>

#include "host/gpu_runtime.h"

namespace braid::host {
namespace {

class Cuda final : public Gpu {
 public:
  explicit Cuda(const GpuLibrary& library) : pointer_attributes_(library.need(cuda::kPointerAttributes)) {
    library.call(cuda::kInit, 0U);
    library.call(cuda::kVersion, &version_);
    count_ = library.count_gpus(cuda::kCount);
    for (int ordinal = 0; ordinal < count_; ++ordinal) {
      int device = 0;
      library.call(cuda::kDevice, &device, ordinal);
      // A driver refuses an attribute that is newer than itself.
      const auto has = [&](int attribute) {
        int value = 0;
        return library.need(cuda::kDeviceAttribute)(&value, attribute, device) == 0 && value != 0;
      };
      dmabuf_ = dmabuf_ && has(cuda::kDmabuf);
      // CUDA has no attribute for C2C itself. A GPU on PCIe lacks these, even with HMM.
      coherent_ = coherent_ || (has(cuda::kHostPageTables) && has(cuda::kHostAtomics));
    }
  }

  Vendor vendor() const override { return Vendor::nvidia; }
  bool dmabuf() const override { return dmabuf_; }
  bool coherent() const override { return coherent_; }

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
  decltype(cuda::kPointerAttributes)::Call pointer_attributes_;
  int version_ = 0;
  int count_ = 0;
  bool dmabuf_ = true;
  bool coherent_ = false;
};

}  // namespace

std::unique_ptr<Gpu> start_cuda(const GpuLibrary& library) { return std::make_unique<Cuda>(library); }

}  // namespace braid::host
