// Owners for CUDA's resources. Errors of CUDA and NCCL become exceptions.
#pragma once

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace harness {

void require(cudaError_t result, std::string_view what);
void require(ncclResult_t result, std::string_view what);

template <auto Release>
struct Releaser {
  void operator()(auto* resource) const { Release(resource); }
};

template <typename Pointer, auto Release>
using Owner = std::unique_ptr<std::remove_pointer_t<Pointer>, Releaser<Release>>;

using DeviceMemory = Owner<std::byte*, cudaFree>;
using PinnedMemory = Owner<std::byte*, cudaFreeHost>;
using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Graph = Owner<cudaGraphExec_t, cudaGraphExecDestroy>;

DeviceMemory allocate_on_device(size_t bytes);
PinnedMemory allocate_pinned(size_t bytes);
Stream make_stream();

/// Records what `enqueue` puts on the stream, and runs none of it.
Graph capture(cudaStream_t stream, const std::function<void()>& enqueue);

struct Platform {
  std::string gpu;
  int compute_capability;  ///< The major number.
  int nccl_version;        ///< 2.28.9 is 22809.
};

/// Throws where there is no GPU.
Platform platform();

}  // namespace harness
