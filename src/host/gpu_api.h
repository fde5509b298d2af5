// Our own declarations of the parts of CUDA, HIP and HSA that braid calls. Their enumerations appear as int, and every
// call returns 0 for success. configure holds these against the vendors' headers, where it finds them.
#pragma once

namespace braid::host {

template <class Signature>
struct Symbol {
  using Call = Signature*;
  const char* name;
};

namespace cuda {

/// Attributes of a pointer.
constexpr int kMemoryType = 2;
constexpr int kIsManaged = 8;
constexpr int kOrdinal = 9;
/// A value of kMemoryType.
constexpr int kDeviceMemory = 2;
/// Attributes of a device.
constexpr int kHostAtomics = 86;
constexpr int kHostPageTables = 100;
constexpr int kDmabuf = 124;

constexpr Symbol<int(unsigned)> kInit{"cuInit"};
constexpr Symbol<int(int*)> kVersion{"cuDriverGetVersion"};
constexpr Symbol<int(int*)> kCount{"cuDeviceGetCount"};
constexpr Symbol<int(int*, int)> kDevice{"cuDeviceGet"};
constexpr Symbol<int(int*, int, int)> kDeviceAttribute{"cuDeviceGetAttribute"};
constexpr Symbol<int(unsigned, int*, void**, unsigned long long)> kPointerAttributes{"cuPointerGetAttributes"};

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

}  // namespace hip

namespace hsa {

/// An attribute of the system, of type bool. Older runtimes refuse it.
constexpr int kDmabuf = 0x204;

constexpr Symbol<int(int, void*)> kSystemInfo{"hsa_system_get_info"};

}  // namespace hsa

}  // namespace braid::host
