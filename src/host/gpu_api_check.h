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
#endif
#endif

namespace braid::host {

// A header may rename a call with a macro, as to cuInit_v2. `theirs` is expanded before TEXT sees it.
#define TEXT(word) #word
#define SAME_CALL(ours, theirs)                                \
  static_assert(std::string_view(ours.name) == TEXT(theirs) && \
                std::is_same_v<decltype(ours), const Symbol<Ours<decltype(theirs)>::type>>)
#define SAME_VALUE(ours, theirs) static_assert(ours == static_cast<int>(theirs))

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
SAME_VALUE(cuda::kDmabuf, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
#endif

SAME_CALL(cuda::kInit, cuInit);
SAME_CALL(cuda::kVersion, cuDriverGetVersion);
SAME_CALL(cuda::kCount, cuDeviceGetCount);
SAME_CALL(cuda::kDevice, cuDeviceGet);
SAME_CALL(cuda::kDeviceAttribute, cuDeviceGetAttribute);
SAME_CALL(cuda::kPointerAttributes, cuPointerGetAttributes);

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

#if __has_include(<hsa/hsa.h>)
SAME_VALUE(0, HSA_STATUS_SUCCESS);
SAME_CALL(hsa::kSystemInfo, hsa_system_get_info);
#if HIP_VERSION_MAJOR >= 6
SAME_VALUE(hsa::kDmabuf, HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED);
#endif
#endif

#endif

}  // namespace braid::host
