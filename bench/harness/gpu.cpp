#include "harness/gpu.h"

#include <stdexcept>

#include "base/format.h"

namespace harness {

void require(cudaError_t result, std::string_view what) {
  if (result != cudaSuccess) throw std::runtime_error(braid::formatted("{}: {}", what, cudaGetErrorString(result)));
}

void require(ncclResult_t result, std::string_view what) {
  if (result == ncclSuccess) return;
  throw std::runtime_error(
      braid::formatted("{}: {} [{}]", what, ncclGetErrorString(result), ncclGetLastError(nullptr)));
}

DeviceMemory allocate_on_device(size_t bytes) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, bytes), "cudaMalloc");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

PinnedMemory allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  require(cudaMallocHost(&memory, bytes), "cudaMallocHost");
  return PinnedMemory(static_cast<std::byte*>(memory));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return Stream(stream);
}

Graph capture(cudaStream_t stream, const std::function<void()>& enqueue) {
  // The global mode would also forbid the allocations that NCCL's own threads make meanwhile.
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  enqueue();
  cudaGraph_t recorded = nullptr;
  require(cudaStreamEndCapture(stream, &recorded), "cudaStreamEndCapture");
  const Owner<cudaGraph_t, cudaGraphDestroy> recording(recorded);
  cudaGraphExec_t graph = nullptr;
  require(cudaGraphInstantiateWithFlags(&graph, recording.get(), 0), "cudaGraphInstantiateWithFlags");
  return Graph(graph);
}

Platform platform() {
  cudaDeviceProp properties{};
  require(cudaGetDeviceProperties(&properties, 0), "no usable GPU");
  int version = 0;
  require(ncclGetVersion(&version), "ncclGetVersion");
  return {.gpu = properties.name, .compute_capability = properties.major, .nccl_version = version};
}

}  // namespace harness
