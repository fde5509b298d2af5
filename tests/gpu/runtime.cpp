// Holds braid's view of memory, which it gets through dlopen, against memory from the real CUDA runtime.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/log.h"
#include "host/gpu.h"

namespace {

using braid::host::Gpu;

constexpr size_t kBytes = 1 << 20;

void expect(bool holds, const char* rule) {
  if (holds) return;
  std::printf("error: not true: %s\n", rule);
  std::exit(EXIT_FAILURE);
}

void check_memory(const Gpu& gpu, int ordinal) {
  void* device = nullptr;
  void* pinned = nullptr;
  void* managed = nullptr;
  expect(cudaSetDevice(ordinal) == cudaSuccess && cudaMalloc(&device, kBytes) == cudaSuccess &&
             cudaMallocHost(&pinned, kBytes) == cudaSuccess && cudaMallocManaged(&managed, kBytes) == cudaSuccess,
         "CUDA allocates memory");
  // A new thread has no current context.
  std::thread([&] {
    expect(gpu.device_of(device) == ordinal, "device memory has its GPU's ordinal");
    expect(gpu.device_of(static_cast<char*>(device) + kBytes - 1) == ordinal, "so has its last byte");
    expect(!gpu.device_of(pinned), "pinned memory has no GPU");
    expect(!gpu.device_of(managed), "managed memory has no GPU");
    expect(!gpu.device_of(&ordinal), "the stack has no GPU");
    int options = 0;
    cudaDeviceGetAttribute(&options, cudaDevAttrGPUDirectRDMAFlushWritesOptions, ordinal);
    const bool flushes = (options & cudaFlushGPUDirectRDMAWritesOptionHost) != 0 && !gpu.coherent();
    std::printf("the driver %s flush what NICs have written\n", flushes ? "can" : "cannot");
    expect(gpu.flush_writes(device) == flushes && !gpu.flush_writes(pinned), "a flush is proved just where it can be");
  }).join();
  expect(cudaFree(device) == cudaSuccess && cudaFreeHost(pinned) == cudaSuccess && cudaFree(managed) == cudaSuccess,
         "CUDA frees memory");
}

}  // namespace

int main() {
  braid::log::set_sink([](braid::log::Level, const char* line) { std::puts(line); });
  const Gpu* gpu = Gpu::find();
  expect(gpu != nullptr && gpu->vendor() == Gpu::Vendor::nvidia, "CUDA is found");
  std::puts(gpu->description().c_str());
  int count = 0;
  expect(cudaGetDeviceCount(&count) == cudaSuccess, "CUDA counts its GPUs");
  check_memory(*gpu, count - 1);
}
