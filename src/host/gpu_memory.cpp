#include "host/gpu_memory.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.h"
#include "host/gpu_runtime.h"

namespace braid::host {
namespace {

constexpr size_t kBounceBytes = size_t{4} << 20U;

/// Whole large pages, so that an allocation is aligned for export and shares no page with another.
size_t in_whole_pages(size_t bytes) {
  constexpr size_t kPage = size_t{2} << 20U;
  return (std::max<size_t>(bytes, 1) + kPage - 1) / kPage * kPage;
}

void relax_capture(const GpuLibrary& library, const streams::Calls& calls) {
  int mode = streams::kRelaxedCapture;
  library.call(calls.exchange_capture_mode, &mode);
}

class CudaKernel final : public GpuMemory::Kernel {
 public:
  CudaKernel(const GpuLibrary& library, const char* ptx, const char* entry) : library_(library) {
    void* module = nullptr;  // It goes with the context.
    library.call(cuda::kLoadModule, &module, ptx);
    library.call(cuda::kFindKernel, &function_, module, entry);
    library.call(cuda::kStreams.create_stream, &stream_, streams::kNonBlocking, 0);
  }

  void launch(unsigned blocks, unsigned threads, std::span<void*> arguments) override {
    library_.call(cuda::kLaunch, function_, blocks, 1U, 1U, threads, 1U, 1U, 0U, stream_, arguments.data(), nullptr);
  }
  void wait() override { library_.call(cuda::kStreams.wait, stream_); }

 private:
  const GpuLibrary& library_;
  void* function_ = nullptr;
  void* stream_ = nullptr;
};

class CudaMemory final : public GpuMemory {
 public:
  CudaMemory(const Gpu& gpu, int ordinal) : GpuMemory(gpu, ordinal), library_(gpu.library()) {
    int device = 0;
    int generation = 0;
    void* context = nullptr;
    library_.call(cuda::kDevice, &device, ordinal);
    library_.call(cuda::kDeviceAttribute, &generation, cuda::kGeneration, device);
    library_.call(cuda::kRetain, &context, device);
    library_.call(cuda::kSetContext, context);
    relax_capture(library_, cuda::kStreams);
    constexpr int kHopper = 9;
    orders_writes_ = generation >= kHopper && !gpu.coherent();
  }

  std::span<std::byte> allocate(size_t bytes) override {
    unsigned long long address = 0;
    library_.call(cuda::kAllocate, &address, in_whole_pages(bytes));
    return {reinterpret_cast<std::byte*>(address), in_whole_pages(bytes)};
  }

  void free(std::span<std::byte> memory) noexcept override {
    if (auto* call = library_.find(cuda::kFree)) call(reinterpret_cast<uintptr_t>(memory.data()));
  }

  Dmabuf export_dmabuf(std::span<std::byte> memory, bool by_pcie) override {
    int fd = -1;
    library_.call(cuda::kExport, &fd, reinterpret_cast<uintptr_t>(memory.data()), memory.size(), cuda::kAsDmabuf,
                  by_pcie ? cuda::kMappedByPcie : 0U);
    return {Descriptor(fd)};
  }

  bool orders_writes() const override { return orders_writes_; }

  std::unique_ptr<Kernel> compile(const char* ptx, const char* entry) override {
    return std::make_unique<CudaKernel>(library_, ptx, entry);
  }

 private:
  const GpuLibrary& library_;
  bool orders_writes_ = false;
};

class HipMemory final : public GpuMemory {
 public:
  HipMemory(const Gpu& gpu, int ordinal) : GpuMemory(gpu, ordinal), library_(gpu.library()) {
    library_.call(hip::kVersion, &version_);
    library_.call(hip::kSetDevice, ordinal);
    relax_capture(library_, hip::kStreams);
  }

  std::span<std::byte> allocate(size_t bytes) override {
    void* address = nullptr;
    library_.call(hip::kAllocate, &address, in_whole_pages(bytes), hip::fit_for_nics(version_));
    return {static_cast<std::byte*>(address), in_whole_pages(bytes)};
  }

  void free(std::span<std::byte> memory) noexcept override {
    if (auto* call = library_.find(hip::kFree)) call(memory.data());
  }

  Dmabuf export_dmabuf(std::span<std::byte> memory, bool /*by_pcie*/) override {
    int fd = -1;
    uint64_t offset = 0;
    library_.call(hsa::kExport, memory.data(), memory.size(), &fd, &offset);
    return {Descriptor(fd), offset};
  }

  bool orders_writes() const override { return false; }

  std::unique_ptr<Kernel> compile(const char* /*ptx*/, const char* /*entry*/) override {
    throw Error(Fault::system, "braid has no kernel for AMD's GPUs");
  }

 private:
  const GpuLibrary& library_;
  int version_ = 0;
};

}  // namespace

std::string bus_id_of(const Gpu& gpu, int ordinal) {
  const bool amd = gpu.vendor() == Gpu::Vendor::amd;
  int device = ordinal;
  if (!amd) gpu.library().call(cuda::kDevice, &device, ordinal);
  std::array<char, 32> text{};
  auto* const ask = gpu.library().find(amd ? hip::kBusId : cuda::kBusId);
  return ask != nullptr && ask(text.data(), text.size() - 1, device) == 0 ? lower_case(text.data()) : "";
}

std::unique_ptr<GpuMemory> GpuMemory::open(const Gpu& gpu, int ordinal) {
  if (gpu.vendor() == Gpu::Vendor::amd) return std::make_unique<HipMemory>(gpu, ordinal);
  return std::make_unique<CudaMemory>(gpu, ordinal);
}

GpuMemory::GpuMemory(const Gpu& gpu, int ordinal)
    : copier_(gpu.open_copier(ordinal)), copied_(copier_->make_mark()), bounce_(copier_->pin(kBounceBytes)) {}

void GpuMemory::store(std::byte* to, std::span<const std::byte> from) {
  for (size_t done = 0; done < from.size(); done += bounce_.size()) {
    const size_t bytes = std::min(bounce_.size(), from.size() - done);
    std::memcpy(bounce_.data(), &from[done], bytes);
    copy(to + done, bounce_.data(), bytes);
  }
}

void GpuMemory::load(std::span<std::byte> to, const std::byte* from) {
  for (size_t done = 0; done < to.size(); done += bounce_.size()) {
    const size_t bytes = std::min(bounce_.size(), to.size() - done);
    copy(bounce_.data(), from + done, bytes);
    std::memcpy(&to[done], bounce_.data(), bytes);
  }
}

void GpuMemory::copy(void* to, const void* from, size_t bytes) {
  constexpr auto kQueue = gin::Copier::Queue::outgoing;
  copier_->copy(kQueue, to, from, bytes);
  copied_->set(kQueue);
  while (!copied_->reached()) continue;
}

}  // namespace braid::host
