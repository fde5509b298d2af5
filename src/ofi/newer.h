// What libfabric has gained since 1.17, so that a build against any release runs at its best under a later one.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <algorithm>
#include <array>

namespace braid::ofi {

constexpr uint32_t kDmabufVersion = FI_VERSION(1, 20);
/// From 1.18 on, EFA uses the NIC's RDMA by default.
inline uint32_t api_version() { return std::min(fi_version(), kDmabufVersion); }

constexpr int kOptCudaApiPermitted = 10;
constexpr int kOptSharedMemoryPermitted = 11;

constexpr uint64_t kMrDmabuf = uint64_t{1} << 40;

/// It takes the place of the I/O vector. The region starts at `base` + `offset`.
struct Dmabuf {
  int fd;
  uint64_t offset;
  size_t length;
  void* base;
};

/// Providers read and write these structs at the size that they know, which may be more than the headers do.
template <class Struct>
struct Padded {
  Struct known{};
  std::array<uint64_t, 8> later{};
};

#if FI_MAJOR_VERSION >= 2
static_assert(kOptCudaApiPermitted == FI_OPT_CUDA_API_PERMITTED &&
              kOptSharedMemoryPermitted == FI_OPT_SHARED_MEMORY_PERMITTED && kMrDmabuf == FI_MR_DMABUF);
static_assert(sizeof(Dmabuf) == sizeof(fi_mr_dmabuf) && offsetof(Dmabuf, offset) == offsetof(fi_mr_dmabuf, offset) &&
              offsetof(Dmabuf, base) == offsetof(fi_mr_dmabuf, base_addr));
#endif

}  // namespace braid::ofi
