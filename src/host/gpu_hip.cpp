#include "base/lasting.h"
#include "host/gpu_copier.h"

namespace braid::host {
namespace {

class HipDevice {
 public:
  static constexpr const streams::Calls& kCalls = hip::kStreams;

  HipDevice(const GpuLibrary& library, int ordinal)
      : get_(library, hip::kGetDevice), set_(library, hip::kSetDevice), copy_(library, hip::kCopy), ordinal_(ordinal) {}

  int enter() const {
    int before = ordinal_;
    get_.attempt(&before);
    if (before != ordinal_) set_.attempt(ordinal_);
    return before;
  }
  void leave(int before) const {
    if (before != ordinal_) set_.attempt(before);
  }
  void copy(void* to, const void* from, size_t bytes, void* stream) const {
    copy_(to, from, bytes, hip::kEitherWay, stream);
  }

 private:
  Bound<int(int*)> get_;
  Bound<int(int)> set_;
  Bound<int(void*, const void*, size_t, int, void*)> copy_;
  int ordinal_;
};

class Hip final : public Gpu {
 public:
  explicit Hip(const GpuLibrary& library)
      : library_{"HIP", library.handle},
        pointer_facts_(library.need(hip::kPointerFacts)),
        take_error_(library.need(hip::kTakeError)) {
    library.call(hip::kInit, 0U);
    library.call(hip::kVersion, &version_);
    count_ = library.count_gpus(hip::kCount);
    // Found through HIP, this is the copy of HSA that HIP has started.
    auto* system_info = library.find(hsa::kSystemInfo);
    if (system_info == nullptr || system_info(hsa::kDmabuf, &dmabuf_) != 0) dmabuf_ = false;
  }

  Vendor vendor() const override { return Vendor::amd; }
  bool dmabuf() const override { return dmabuf_; }
  bool coherent() const override { return false; }
  bool allocates_for_rdma() const override { return true; }
  std::unique_ptr<gin::Copier> open_copier(int ordinal) const override {
    return open_gpu_copier<HipDevice>(library_, ordinal);
  }

  std::optional<int> device_of(const void* address) const override {
    hip::PointerFacts facts{};
    if (pointer_facts_(&facts, address) != 0) {
      // ROCm 5 fails on plain host memory. The application would take that error for one of its own.
      take_error_();
      return std::nullopt;
    }
    return facts.type == hip::device_memory(version_) && facts.managed == 0 ? std::optional(facts.device)
                                                                            : std::nullopt;
  }

  std::string description() const override {
    return formatted("HIP {}.{}, {} GPU{}, {}DMA-BUF", hip::major_of(version_), hip::minor_of(version_), count_,
                     count_ == 1 ? "" : "s", dmabuf_ ? "" : "no ");
  }

 private:
  GpuLibrary library_;
  decltype(hip::kPointerFacts)::Call pointer_facts_;
  decltype(hip::kTakeError)::Call take_error_;
  int version_ = 0;
  int count_ = 0;
  bool dmabuf_ = false;
};

}  // namespace

const Gpu* start_hip(const GpuLibrary& library) { return &lasting<std::optional<Hip>>().emplace(library); }

}  // namespace braid::host
