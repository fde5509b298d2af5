// libcuda.so.1, as far as braid calls it. The numbers are written out, so that a slip in gpu_api.h shows.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "standin/gpu/streams.h"

using namespace braid::standin::gpu;

namespace {

/// Handles differ from ordinals, so that mixing them up fails.
constexpr int kFirstHandle = 1000;

std::atomic<bool> started;
std::array<char, 64> contexts;
/// The GPU whose context the thread has set for good, beneath one that it has pushed.
thread_local int set_gpu = -1;
thread_local bool pushed = false;

int version() { return setting("cuda", 13000); }

int answer(int* out, int value) {
  if (out == nullptr) return kInvalidValue;
  *out = value;
  return 0;
}

}  // namespace

STANDIN_EXPORT int cuInit(unsigned flags) {
  if (flags != 0) return kInvalidValue;
  while (setting("hangs", 0) == 1) ::pause();
  load_memory();
  started = count() > 0;
  return started ? 0 : kNoDevice;
}

STANDIN_EXPORT int cuDriverGetVersion(int* out) { return answer(out, version()); }

STANDIN_EXPORT int cuDeviceGetCount(int* out) { return started ? answer(out, count()) : kNotInitialized; }

STANDIN_EXPORT int cuDeviceGet(int* out, int ordinal) {
  if (!started) return kNotInitialized;
  return ordinal >= 0 && ordinal < count() ? answer(out, kFirstHandle + ordinal) : kInvalidDevice;
}

STANDIN_EXPORT int cuDeviceGetAttribute(int* out, int attribute, int device) {
  if (!started) return kNotInitialized;
  if (device < kFirstHandle || device >= kFirstHandle + count()) return kInvalidDevice;
  if (attribute == 75) return answer(out, setting("generation", 8));
  if (attribute == 86 || attribute == 100) return answer(out, setting("coherent", 0));
  if (attribute == 110) return answer(out, setting("rdma", 1));
  if (attribute == 117 && version() >= 11030) return answer(out, setting("flush", 1) != 0 ? 3 : 2);
  if (attribute == 124 && version() >= 11070) return answer(out, setting("dmabuf", 1));
  return kInvalidValue;
}

// NOLINTNEXTLINE(readability-non-const-parameter): CUDA's signature.
STANDIN_EXPORT int cuPointerGetAttributes(unsigned size, int* attributes, void** values, unsigned long long address) {
  if (!started) return kNotInitialized;
  const int place = place_of(reinterpret_cast<const void*>(address));
  if (place >= count()) return kInvalidDevice;
  const int known_type = place == kPinned ? 1 : 2;
  for (unsigned i = 0; i < size; ++i) {
    auto* out = static_cast<int*>(values[i]);
    int result = kInvalidValue;
    if (attributes[i] == 2) result = answer(out, place == kHost ? 0 : known_type);
    if (attributes[i] == 8) result = answer(out, place == kManaged ? 1 : 0);
    if (attributes[i] == 9) result = answer(out, place == kHost ? -2 : std::max(place, 0));
    if (result != 0) return result;
  }
  return 0;
}

STANDIN_EXPORT int cuDevicePrimaryCtxRetain(void** out, int device) {
  if (device < kFirstHandle || device >= kFirstHandle + count()) return kInvalidDevice;
  constexpr int kUnavailable = 46;
  if (setting("taken", 0) == 1) return kUnavailable;
  *out = &contexts.at(device - kFirstHandle);
  return 0;
}

STANDIN_EXPORT int cuDevicePrimaryCtxRelease_v2(int /*device*/) { return 0; }

STANDIN_EXPORT int cuCtxPushCurrent_v2(void* context) {
  demand(!std::exchange(pushed, true), "a context was left on the thread");
  current_gpu = static_cast<int>(static_cast<char*>(context) - contexts.data());
  return 0;
}

STANDIN_EXPORT int cuCtxPopCurrent_v2(void** out) {
  demand(std::exchange(pushed, false), "there is no context to pop");
  *out = &contexts.at(std::exchange(current_gpu, set_gpu));
  return 0;
}

STANDIN_EXPORT int cuCtxSetCurrent(void* context) {
  demand(!pushed, "a context that was pushed is replaced");
  current_gpu = set_gpu = static_cast<int>(static_cast<char*>(context) - contexts.data());
  return 0;
}

STANDIN_EXPORT int cuDeviceGetPCIBusId(char* text, int room, int device) {
  return write_bus_id(text, room, device - kFirstHandle);
}

STANDIN_EXPORT int cuMemAlloc_v2(unsigned long long* out, size_t bytes) {
  demand(current_gpu >= 0, "the thread has no context");
  auto* allocate = STANDIN_HOOK(standin_allocate_on);
  if (allocate == nullptr || bytes == 0) return kInvalidValue;
  *out = reinterpret_cast<uintptr_t>(allocate(bytes, current_gpu));
  return 0;
}

STANDIN_EXPORT int cuMemFree_v2(unsigned long long address) { return free_memory(reinterpret_cast<void*>(address)); }

STANDIN_EXPORT int cuMemGetHandleForAddressRange(void* out, unsigned long long address, size_t bytes, int type,
                                                 unsigned long long flags) {
  demand(current_gpu >= 0, "the thread has no context");
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (type != 1 || flags > 1 || address % page != 0 || bytes % page != 0 || setting("dmabuf", 1) == 0)
    return kInvalidValue;
  const int fd = dup(STANDIN_HOOK(standin_dmabuf_of)(reinterpret_cast<void*>(address)));
  return fd >= 0 ? answer(static_cast<int*>(out), fd) : kInvalidValue;
}

// With C2C the driver takes the writes for ordered already, and does nothing.
STANDIN_EXPORT int cuFlushGPUDirectRDMAWrites(int target, int scope) {
  constexpr int kNotSupported = 801;
  demand(current_gpu >= 0, "the thread has no context");
  if (target != 0 || (scope != 100 && scope != 200)) return kInvalidValue;
  auto* flush = STANDIN_HOOK(standin_flush_writes);
  if (flush == nullptr || setting("flush", 1) == 0) return kNotSupported;
  if (setting("coherent", 0) == 0) flush();
  return 0;
}

STANDIN_EXPORT int cuMemcpyAsync(unsigned long long to, unsigned long long from, size_t bytes, void* stream) {
  return Streams::get().copy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes, stream);
}

STANDIN_EXPORT int cuStreamCreateWithPriority(void** out, unsigned flags, int /*priority*/) {
  return Streams::get().create_stream(out, flags);
}
STANDIN_EXPORT int cuStreamDestroy_v2(void* stream) { return Streams::get().destroy_stream(stream); }
STANDIN_EXPORT int cuStreamSynchronize(void* stream) { return Streams::get().wait(stream); }
STANDIN_EXPORT int cuEventCreate(void** out, unsigned /*flags*/) { return Streams::get().create_event(out); }
STANDIN_EXPORT int cuEventDestroy_v2(void* event) { return Streams::destroy_event(event); }
STANDIN_EXPORT int cuEventRecord(void* event, void* stream) { return Streams::get().record(event, stream); }
STANDIN_EXPORT int cuEventQuery(void* event) { return Streams::get().query(event); }
STANDIN_EXPORT int cuMemHostAlloc(void** out, size_t bytes, unsigned /*flags*/) {
  return Streams::get().allocate(out, bytes);
}
STANDIN_EXPORT int cuMemFreeHost(void* memory) { return Streams::get().free(memory); }
STANDIN_EXPORT int cuThreadExchangeStreamCaptureMode(int* mode) { return Streams::exchange_capture_mode(mode); }
