#include <unistd.h>

#include <mutex>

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
  int count() const override { return count_; }
  const GpuLibrary& library() const override { return library_; }
  bool dmabuf() const override { return dmabuf_; }
  bool coherent() const override { return false; }
  bool allocates_for_rdma() const override { return true; }
  std::unique_ptr<gin::Copier> open_copier(int ordinal) const override {
    return open_gpu_copier<HipDevice>(library_, ordinal);
  }

  std::optional<FlushPage> flush_page(int ordinal, bool exported) const override try {
    const std::lock_guard lock(mutex_);
    FlushPage& page = flush_pages_.at(ordinal);
    if (page.bytes.empty()) page.bytes = allocate_page(ordinal);
    if (exported && page.dmabuf < 0)
      library_.call(hsa::kExport, page.bytes.data(), page.bytes.size(), &page.dmabuf, &page.dmabuf_offset);
    return exported ? page : FlushPage{page.bytes};
  } catch (const Error& error) {
    throw Error(Fault::system, "HIP cannot give GPU {} a page for flushes: {}; check that it has memory left", ordinal,
                error.what());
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
  std::span<std::byte> allocate_page(int ordinal) const {
    const auto bytes = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
    const HipDevice device(library_, ordinal);
    const Visit visit(device, Bound<int(int*)>(library_, hip::kStreams.exchange_capture_mode));
    void* page = nullptr;
    library_.call(hip::kAllocate, &page, bytes, hip::fit_for_nics(version_));
    return {static_cast<std::byte*>(page), bytes};
  }

  GpuLibrary library_;
  decltype(hip::kPointerFacts)::Call pointer_facts_;
  decltype(hip::kTakeError)::Call take_error_;
  int version_ = 0;
  int count_ = 0;
  bool dmabuf_ = false;
  mutable std::mutex mutex_;
  mutable std::array<FlushPage, 128> flush_pages_{};  ///< By ordinal.
};

}  // namespace

const Gpu* start_hip(const GpuLibrary& library) { return &lasting<std::optional<Hip>>().emplace(library); }

}  // namespace braid::host
