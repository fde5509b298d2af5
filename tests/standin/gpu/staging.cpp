// A net plugin that takes GPU memory without a NIC that can reach it: braid carries the bytes, between copies in host
// memory. A message reaches the GPU only in iflush, or with NCCL's hint for LL and LL128 when its receive is done.
// It works on the stand-in runtimes and on a real GPU. libnccl-net-braid.so must be on the library path.
//
// STANDIN_DMABUF=1 makes it offer DMA-BUF too, and STANDIN_DEFECT may be:
//   skips_flush     iflush does nothing
//   sends_zeros     as a NIC does whose source was registered without the right to write
//   hides_flush     forceFlush is not set, so NCCL calls no iflush on Hopper
//   flags_first     the last 4 bytes of every 8 of a message of lines arrive before the others
//   holds_lines     lines too wait for an iflush
#include <braid/nccl_net.h>
#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/environment.h"
#include "host/gpu_memory.h"

namespace braid::standin {
namespace {

using Bytes = std::span<std::byte>;

bool has_defect(std::string_view name) { return variable("STANDIN_DEFECT") == name; }

const braid_net_v12& inner() {
  static const auto* const table = [] {
    void* library = dlopen("libnccl-net-braid.so", RTLD_NOW | RTLD_LOCAL);
    const void* found = library != nullptr ? dlsym(library, "ncclNetPlugin_v12") : nullptr;
    if (found == nullptr) std::fprintf(stderr, "error: %s\n", dlerror()), std::_Exit(1);
    return static_cast<const braid_net_v12*>(found);
  }();
  return *table;
}

/// Of the first buffer's GPU. It is never destroyed, as the driver may have gone by then.
host::GpuMemory* gpu = nullptr;

struct Region {
  /// Where braid sends these bytes from, or receives them.
  std::byte* staged(void* data) {
    auto* byte = static_cast<std::byte*>(data);
    return on_gpu != nullptr ? copy.data() + (byte - on_gpu) : byte;
  }
  void land(void* data, size_t size) {
    if (on_gpu != nullptr) gpu->store(static_cast<std::byte*>(data), {staged(data), size});
  }

  std::byte* on_gpu = nullptr;
  std::vector<std::byte> copy;
  void* handle = nullptr;
};

struct Request {
  void* handle = nullptr;  ///< Null once braid has reported it done.
  Region* lines_in = nullptr;
  void* lines = nullptr;
  std::vector<int> sizes;
  Time due;
};

int get_properties(int device, braid_net_properties_v12* properties) {
  const int result = inner().get_properties(device, properties);
  properties->ptr_support |= BRAID_NCCL_PTR_CUDA | (variable("STANDIN_DMABUF") == "1" ? BRAID_NCCL_PTR_DMABUF : 0);
  properties->force_flush = has_defect("hides_flush") ? 0 : 1;
  return result;
}

int reg_mr(void* comm, void* data, size_t size, int type, void** mhandle) {
  auto region = std::make_unique<Region>();
  if (type == BRAID_NCCL_PTR_CUDA) {
    const host::Gpu* runtime = host::Gpu::find();
    const std::optional<int> ordinal = runtime != nullptr ? runtime->device_of(data) : std::nullopt;
    if (!ordinal) return BRAID_NCCL_INVALID_ARGUMENT;
    if (gpu == nullptr) gpu = host::GpuMemory::open(*runtime, *ordinal).release();
    region->on_gpu = static_cast<std::byte*>(data);
    region->copy.resize(size);
  }
  const int result = inner().reg_mr(comm, region->staged(data), size, BRAID_NCCL_PTR_HOST, &region->handle);
  *mhandle = result == BRAID_NCCL_SUCCESS ? region.release() : nullptr;
  return result;
}

int reg_mr_dmabuf(void* comm, void* data, size_t size, int type, uint64_t /*offset*/, int fd, void** mhandle) {
  return fcntl(fd, F_GETFD) >= 0 ? reg_mr(comm, data, size, type, mhandle) : BRAID_NCCL_INVALID_ARGUMENT;
}

int dereg_mr(void* comm, void* mhandle) {
  const std::unique_ptr<Region> region(static_cast<Region*>(mhandle));
  return inner().dereg_mr(comm, region->handle);
}

int isend(void* comm, void* data, size_t size, int tag, void* mhandle, void* phandle, void** request) {
  auto& region = *static_cast<Region*>(mhandle);
  if (region.on_gpu != nullptr && !has_defect("sends_zeros"))
    gpu->load({region.staged(data), size}, static_cast<std::byte*>(data));
  const int result = inner().isend(comm, region.staged(data), size, tag, region.handle, phandle, request);
  if (*request != nullptr) *request = new Request{.handle = *request, .sizes = std::vector<int>(1)};
  return result;
}

int irecv(void* comm, int n, void** data, size_t* sizes, int* tags, void** mhandles, void** phandles, void** request) {
  const bool of_lines = *request == reinterpret_cast<void*>(1) && !has_defect("holds_lines");
  std::vector<void*> places;
  std::vector<void*> handles;
  for (int i = 0; i < n; ++i) {
    places.push_back(static_cast<Region*>(mhandles[i])->staged(data[i]));
    handles.push_back(static_cast<Region*>(mhandles[i])->handle);
  }
  const int result = inner().irecv(comm, n, places.data(), sizes, tags, handles.data(), phandles, request);
  if (*request != nullptr)
    *request =
        new Request{*request, of_lines ? static_cast<Region*>(mhandles[0]) : nullptr, data[0], std::vector<int>(n)};
  return result;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the ABI's type.
int iflush(void* /*comm*/, int n, void** data, int* sizes, void** mhandles, void** request) {
  for (int i = 0; i < n && !has_defect("skips_flush"); ++i) static_cast<Region*>(mhandles[i])->land(data[i], sizes[i]);
  *request = nullptr;
  return BRAID_NCCL_SUCCESS;
}

/// A copy promises no order within a line, so lines land in two copies. This is the first: all but the end of each
/// line, or with the defect nothing but flags.
void land_first_part(Request& open, bool flags_first) {
  const size_t line = host::Gpu::find()->vendor() == host::Gpu::Vendor::amd ? 64 : 128;
  std::vector<std::byte> part(open.sizes[0]);
  auto* const target = static_cast<std::byte*>(open.lines);
  gpu->load(part, target);
  const std::byte* whole = open.lines_in->staged(target);
  for (size_t i = 0; i < part.size(); ++i)
    if (flags_first ? i % 8 >= 4 || i % line >= line - 8 : i % line < line - 4) part[i] = whole[i];
  gpu->store(target, part);
  if (flags_first) open.due = read_clock() + std::chrono::milliseconds(200);
}

int test(void* request, int* done, int* sizes) {
  auto* open = static_cast<Request*>(request);
  if (open->handle != nullptr) {
    const int result = inner().test(open->handle, done, open->sizes.data());
    if (result != BRAID_NCCL_SUCCESS || *done == 0) return result;
    open->handle = nullptr;
    if (open->lines_in != nullptr && open->lines_in->on_gpu != nullptr) {
      land_first_part(*open, has_defect("flags_first"));
      *done = 0;
      return BRAID_NCCL_SUCCESS;
    }
  }
  *done = read_clock() >= open->due ? 1 : 0;
  if (*done == 0) return BRAID_NCCL_SUCCESS;
  if (open->lines_in != nullptr) open->lines_in->land(open->lines, open->sizes[0]);
  if (sizes != nullptr) std::ranges::copy(open->sizes, sizes);
  delete open;
  return BRAID_NCCL_SUCCESS;
}

braid_net_v12 make_table() {
  braid_net_v12 table = inner();
  table.name = "staging";
  table.get_properties = get_properties;
  table.reg_mr = reg_mr;
  table.reg_mr_dmabuf = reg_mr_dmabuf;
  table.dereg_mr = dereg_mr;
  table.isend = isend;
  table.irecv = irecv;
  table.iflush = iflush;
  table.test = test;
  table.get_device_mr = nullptr;
  table.irecv_consumed = nullptr;
  return table;
}

}  // namespace
}  // namespace braid::standin

extern "C" {
[[gnu::visibility("default")]] braid_net_v12 ncclNetPlugin_v12 = braid::standin::make_table();
}
