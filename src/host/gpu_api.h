// Our own declarations of the parts of CUDA, HIP and HSA that braid calls. Their enumerations appear as int and their
// handles as void*, and every call returns 0 for success. configure holds these against the vendors' headers, where it
// finds them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace braid::host {

template <class Signature>
struct Symbol {
  using Call = Signature*;
  const char* name;
};

/// What CUDA and HIP have alike.
namespace streams {

constexpr int kNotReady = 600;
constexpr unsigned kNonBlocking = 1;
/// A priority. One beyond the device's range is taken as its end.
constexpr int kUrgent = -100;
constexpr unsigned kUntimed = 2;
constexpr unsigned kPortable = 1;
constexpr int kRelaxedCapture = 2;

struct Calls {
  Symbol<int(void**, unsigned, int)> create_stream;
  Symbol<int(void*)> destroy_stream;
  Symbol<int(void*)> wait;
  Symbol<int(void**, unsigned)> create_event;
  Symbol<int(void*)> destroy_event;
  Symbol<int(void*, void*)> record;
  Symbol<int(void*)> query;
  Symbol<int(void**, size_t, unsigned)> allocate;
  Symbol<int(void*)> free;
  Symbol<int(int*)> exchange_capture_mode;
};

}  // namespace streams

namespace cuda {

/// Attributes of a pointer.
constexpr int kMemoryType = 2;
constexpr int kIsManaged = 8;
constexpr int kOrdinal = 9;
/// A value of kMemoryType.
constexpr int kDeviceMemory = 2;
/// Attributes of a device.
constexpr int kGeneration = 75;
constexpr int kHostAtomics = 86;
constexpr int kHostPageTables = 100;
constexpr int kRdmaWithVmm = 110;
constexpr int kFlushOptions = 117;
constexpr int kDmabuf = 124;
/// The bit of kFlushOptions that allows kFlushWrites, and that call's target and scope.
constexpr int kFlushFromHost = 1;
constexpr int kCurrentContext = 0;
constexpr int kToOwner = 100;
/// What kExport gives, and its flag for a NIC that reaches the GPU by PCIe where there is C2C too.
constexpr int kAsDmabuf = 1;
constexpr unsigned kMappedByPcie = 1;

constexpr Symbol<int(unsigned)> kInit{"cuInit"};
constexpr Symbol<int(int*)> kVersion{"cuDriverGetVersion"};
constexpr Symbol<int(int*)> kCount{"cuDeviceGetCount"};
constexpr Symbol<int(int*, int)> kDevice{"cuDeviceGet"};
constexpr Symbol<int(int*, int, int)> kDeviceAttribute{"cuDeviceGetAttribute"};
constexpr Symbol<int(unsigned, int*, void**, unsigned long long)> kPointerAttributes{"cuPointerGetAttributes"};
constexpr Symbol<int(void**, int)> kRetain{"cuDevicePrimaryCtxRetain"};
constexpr Symbol<int(int)> kRelease{"cuDevicePrimaryCtxRelease_v2"};
constexpr Symbol<int(void*)> kPush{"cuCtxPushCurrent_v2"};
constexpr Symbol<int(void**)> kPop{"cuCtxPopCurrent_v2"};
constexpr Symbol<int(unsigned long long, unsigned long long, size_t, void*)> kCopy{"cuMemcpyAsync"};
constexpr Symbol<int(int, int)> kFlushWrites{"cuFlushGPUDirectRDMAWrites"};
constexpr Symbol<int(char*, int, int)> kBusId{"cuDeviceGetPCIBusId"};
constexpr Symbol<int(void*)> kSetContext{"cuCtxSetCurrent"};
constexpr Symbol<int(unsigned long long*, size_t)> kAllocate{"cuMemAlloc_v2"};
constexpr Symbol<int(unsigned long long)> kFree{"cuMemFree_v2"};
constexpr Symbol<int(void*, unsigned long long, size_t, int, unsigned long long)> kExport{
    "cuMemGetHandleForAddressRange"};
constexpr Symbol<int(void**, const void*)> kLoadModule{"cuModuleLoadData"};
constexpr Symbol<int(void**, void*, const char*)> kFindKernel{"cuModuleGetFunction"};
constexpr Symbol<int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
                     void**)>
    kLaunch{"cuLaunchKernel"};
constexpr streams::Calls kStreams{{"cuStreamCreateWithPriority"},
                                  {"cuStreamDestroy_v2"},
                                  {"cuStreamSynchronize"},
                                  {"cuEventCreate"},
                                  {"cuEventDestroy_v2"},
                                  {"cuEventRecord"},
                                  {"cuEventQuery"},
                                  {"cuMemHostAlloc"},
                                  {"cuMemFreeHost"},
                                  {"cuThreadExchangeStreamCaptureMode"}};

}  // namespace cuda

namespace hip {

struct PointerFacts {
  int type;
  int device;
  void* device_address;
  void* host_address;
  int managed;
  unsigned flags;
};

constexpr int major_of(int version) { return version / 10'000'000; }
constexpr int minor_of(int version) { return version / 100'000 % 100; }
/// The type of device memory. ROCm 6 gave its old number to pinned host memory.
constexpr int device_memory(int version) { return major_of(version) < 6 ? 1 : 2; }

constexpr Symbol<int(unsigned)> kInit{"hipInit"};
constexpr Symbol<int(int*)> kVersion{"hipRuntimeGetVersion"};
constexpr Symbol<int(int*)> kCount{"hipGetDeviceCount"};
constexpr Symbol<int(PointerFacts*, const void*)> kPointerFacts{"hipPointerGetAttributes"};
constexpr Symbol<int()> kTakeError{"hipGetLastError"};
constexpr Symbol<int(int*)> kGetDevice{"hipGetDevice"};
constexpr Symbol<int(int)> kSetDevice{"hipSetDevice"};
/// Kinds of memory for kAllocate. The second came with ROCm 5.7.
constexpr unsigned kFineGrained = 1;
constexpr unsigned kUncached = 3;
constexpr unsigned fit_for_nics(int version) { return major_of(version) < 6 ? kFineGrained : kUncached; }
constexpr Symbol<int(void**, size_t, unsigned)> kAllocate{"hipExtMallocWithFlags"};
constexpr Symbol<int(void*)> kFree{"hipFree"};
constexpr Symbol<int(char*, int, int)> kBusId{"hipDeviceGetPCIBusId"};
/// The direction of a copy that its addresses tell.
constexpr int kEitherWay = 4;
constexpr Symbol<int(void*, const void*, size_t, int, void*)> kCopy{"hipMemcpyAsync"};
constexpr streams::Calls kStreams{{"hipStreamCreateWithPriority"},
                                  {"hipStreamDestroy"},
                                  {"hipStreamSynchronize"},
                                  {"hipEventCreateWithFlags"},
                                  {"hipEventDestroy"},
                                  {"hipEventRecord"},
                                  {"hipEventQuery"},
                                  {"hipHostMalloc"},
                                  {"hipHostFree"},
                                  {"hipThreadExchangeStreamCaptureMode"}};

}  // namespace hip

namespace hsa {

/// An attribute of the system, of type bool. Older runtimes refuse it.
constexpr int kDmabuf = 0x204;

constexpr Symbol<int(int, void*)> kSystemInfo{"hsa_system_get_info"};
constexpr Symbol<int(const void*, size_t, int*, uint64_t*)> kExport{"hsa_amd_portable_export_dmabuf"};

}  // namespace hsa

}  // namespace braid::host
