// Compiled only by configure, with CHECK_CUDA or CHECK_HIP. It compiles if gpu_api.h describes the same binary
// interface as that vendor's headers.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "host/gpu_api.h"

#ifdef CHECK_CUDA
#include <cuda.h>
#else
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#if __has_include(<hsa/hsa.h>)
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#endif
#endif

namespace braid::host {

// A header may rename a call with a macro, as to cuInit_v2. `theirs` is expanded before TEXT sees it.
#define TEXT(word) #word
#define SAME_CALL(ours, theirs)                                \
  static_assert(std::string_view(ours.name) == TEXT(theirs) && \
                std::is_same_v<decltype(ours)::Call, Ours<decltype(theirs)>::type*>)
#define SAME_VALUE(ours, theirs) static_assert(static_cast<int>(ours) == static_cast<int>(theirs))

/// A type of the vendor's in our words.
template <class T>
struct Ours {
  using type = std::conditional_t<std::is_enum_v<T>, int, T>;
  static_assert(!std::is_enum_v<T> || sizeof(std::conditional_t<std::is_enum_v<T>, T, int>) == sizeof(int));
};
template <class T>
struct Ours<T*> {
  using type = typename Ours<T>::type*;
};
#define HANDLE(theirs)  \
  template <>           \
  struct Ours<theirs> { \
    using type = void*; \
  }
template <class Result, class... Arguments>
struct Ours<Result(Arguments...)> {
  using type = typename Ours<Result>::type(typename Ours<Arguments>::type...);
};

#ifdef CHECK_CUDA

SAME_VALUE(0, CUDA_SUCCESS);
SAME_VALUE(cuda::kMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME_VALUE(cuda::kIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
SAME_VALUE(cuda::kOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME_VALUE(cuda::kDeviceMemory, CU_MEMORYTYPE_DEVICE);
SAME_VALUE(cuda::kHostAtomics, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED);
SAME_VALUE(cuda::kHostPageTables, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
#if CUDA_VERSION >= 11070
SAME_VALUE(cuda::kRdmaWithVmm, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
SAME_VALUE(cuda::kDmabuf, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
SAME_VALUE(cuda::kFlushOptions, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS);
SAME_VALUE(cuda::kFlushFromHost, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST);
SAME_VALUE(cuda::kCurrentContext, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX);
SAME_VALUE(cuda::kToOwner, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER);
SAME_CALL(cuda::kFlushWrites, cuFlushGPUDirectRDMAWrites);
SAME_VALUE(cuda::kAsDmabuf, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
SAME_CALL(cuda::kExport, cuMemGetHandleForAddressRange);
#endif
#if CUDA_VERSION >= 12080
SAME_VALUE(cuda::kMappedByPcie, CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
#endif

SAME_CALL(cuda::kInit, cuInit);
SAME_CALL(cuda::kVersion, cuDriverGetVersion);
SAME_CALL(cuda::kCount, cuDeviceGetCount);
SAME_CALL(cuda::kDevice, cuDeviceGet);
SAME_CALL(cuda::kDeviceAttribute, cuDeviceGetAttribute);
SAME_CALL(cuda::kPointerAttributes, cuPointerGetAttributes);

HANDLE(CUcontext);
HANDLE(CUstream);
HANDLE(CUevent);
SAME_VALUE(streams::kNotReady, CUDA_ERROR_NOT_READY);
SAME_VALUE(streams::kNonBlocking, CU_STREAM_NON_BLOCKING);
SAME_VALUE(streams::kUntimed, CU_EVENT_DISABLE_TIMING);
SAME_VALUE(streams::kPortable, CU_MEMHOSTALLOC_PORTABLE);
SAME_VALUE(streams::kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_CALL(cuda::kRetain, cuDevicePrimaryCtxRetain);
SAME_CALL(cuda::kRelease, cuDevicePrimaryCtxRelease);
SAME_CALL(cuda::kPush, cuCtxPushCurrent);
SAME_CALL(cuda::kPop, cuCtxPopCurrent);
SAME_CALL(cuda::kCopy, cuMemcpyAsync);
SAME_CALL(cuda::kStreams.create_stream, cuStreamCreateWithPriority);
SAME_CALL(cuda::kStreams.destroy_stream, cuStreamDestroy);
SAME_CALL(cuda::kStreams.wait, cuStreamSynchronize);
SAME_CALL(cuda::kStreams.create_event, cuEventCreate);
SAME_CALL(cuda::kStreams.destroy_event, cuEventDestroy);
SAME_CALL(cuda::kStreams.record, cuEventRecord);
SAME_CALL(cuda::kStreams.query, cuEventQuery);
SAME_CALL(cuda::kStreams.allocate, cuMemHostAlloc);
SAME_CALL(cuda::kStreams.free, cuMemFreeHost);
SAME_CALL(cuda::kStreams.exchange_capture_mode, cuThreadExchangeStreamCaptureMode);

HANDLE(CUmodule);
HANDLE(CUfunction);
SAME_VALUE(cuda::kGeneration, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_CALL(cuda::kBusId, cuDeviceGetPCIBusId);
SAME_CALL(cuda::kSetContext, cuCtxSetCurrent);
SAME_CALL(cuda::kAllocate, cuMemAlloc);
SAME_CALL(cuda::kFree, cuMemFree);
SAME_CALL(cuda::kLoadModule, cuModuleLoadData);
SAME_CALL(cuda::kFindKernel, cuModuleGetFunction);
SAME_CALL(cuda::kLaunch, cuLaunchKernel);

#else

template <>
struct Ours<hipPointerAttribute_t> {
  using type = hip::PointerFacts;
};
#define SAME_FIELD(ours, theirs)                                                                \
  static_assert(offsetof(hip::PointerFacts, ours) == offsetof(hipPointerAttribute_t, theirs) && \
                sizeof hip::PointerFacts().ours == sizeof hipPointerAttribute_t().theirs)

static_assert(sizeof(hip::PointerFacts) == sizeof(hipPointerAttribute_t));
#if HIP_VERSION_MAJOR < 6
SAME_FIELD(type, memoryType);
#else
SAME_FIELD(type, type);
#endif
SAME_FIELD(device, device);
SAME_FIELD(device_address, devicePointer);
SAME_FIELD(host_address, hostPointer);
SAME_FIELD(managed, isManaged);
SAME_FIELD(flags, allocationFlags);

SAME_VALUE(0, hipSuccess);
SAME_VALUE(hip::major_of(HIP_VERSION), HIP_VERSION_MAJOR);
SAME_VALUE(hip::minor_of(HIP_VERSION), HIP_VERSION_MINOR);
SAME_VALUE(hip::device_memory(HIP_VERSION), hipMemoryTypeDevice);

SAME_CALL(hip::kInit, hipInit);
SAME_CALL(hip::kVersion, hipRuntimeGetVersion);
SAME_CALL(hip::kCount, hipGetDeviceCount);
SAME_CALL(hip::kPointerFacts, hipPointerGetAttributes);
SAME_CALL(hip::kTakeError, hipGetLastError);
SAME_CALL(hip::kAllocate, hipExtMallocWithFlags);
SAME_CALL(hip::kFree, hipFree);
SAME_CALL(hip::kBusId, hipDeviceGetPCIBusId);
SAME_VALUE(hip::kFineGrained, hipDeviceMallocFinegrained);
#if HIP_VERSION_MAJOR >= 6
SAME_VALUE(hip::kUncached, hipDeviceMallocUncached);
#endif

HANDLE(hipStream_t);
HANDLE(hipEvent_t);
SAME_VALUE(streams::kNotReady, hipErrorNotReady);
SAME_VALUE(streams::kNonBlocking, hipStreamNonBlocking);
SAME_VALUE(streams::kUntimed, hipEventDisableTiming);
SAME_VALUE(streams::kPortable, hipHostMallocPortable);
SAME_VALUE(streams::kRelaxedCapture, hipStreamCaptureModeRelaxed);
SAME_VALUE(hip::kEitherWay, hipMemcpyDefault);
SAME_CALL(hip::kGetDevice, hipGetDevice);
SAME_CALL(hip::kSetDevice, hipSetDevice);
SAME_CALL(hip::kCopy, hipMemcpyAsync);
SAME_CALL(hip::kStreams.create_stream, hipStreamCreateWithPriority);
SAME_CALL(hip::kStreams.destroy_stream, hipStreamDestroy);
SAME_CALL(hip::kStreams.wait, hipStreamSynchronize);
SAME_CALL(hip::kStreams.create_event, hipEventCreateWithFlags);
SAME_CALL(hip::kStreams.destroy_event, hipEventDestroy);
SAME_CALL(hip::kStreams.record, hipEventRecord);
SAME_CALL(hip::kStreams.query, hipEventQuery);
SAME_CALL(hip::kStreams.free, hipHostFree);
SAME_CALL(hip::kStreams.exchange_capture_mode, hipThreadExchangeStreamCaptureMode);
// A template overloads this one.
static_assert(std::string_view(hip::kStreams.allocate.name) == "hipHostMalloc");
[[maybe_unused]] constexpr hipError_t (*kAllocate)(void**, size_t, unsigned) = hipHostMalloc;

#if __has_include(<hsa/hsa.h>)
SAME_VALUE(0, HSA_STATUS_SUCCESS);
SAME_CALL(hsa::kSystemInfo, hsa_system_get_info);
#if HIP_VERSION_MAJOR >= 6
SAME_VALUE(hsa::kDmabuf, HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED);
SAME_CALL(hsa::kExport, hsa_amd_portable_export_dmabuf);
#endif
#endif

#endif

}  // namespace braid::host
