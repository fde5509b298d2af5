// libamdhip64.so, as far as braid calls it, with the calls of HSA that braid finds through it.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "host/gpu_api.h"
#include "standin/gpu/streams.h"

using namespace braid::standin::gpu;

namespace {

constexpr int kHsaInvalidArgument = 0x1001;
constexpr int kHsaNotInitialized = 0x100b;

std::atomic<bool> started;
thread_local int last_error;

int rocm() { return setting("rocm", 6); }

int refuse(int code) { return last_error = code; }

int answer(int* out, int value) {
  if (!started) return refuse(kNotInitialized);
  if (out == nullptr) return refuse(kInvalidValue);
  *out = value;
  return 0;
}

int type_of(int place) {
  if (rocm() < 6) return place == kPinned ? 0 : 1;
  if (place == kHost) return 0;
  if (place == kPinned) return 1;
  return place == kManaged ? 3 : 2;
}

}  // namespace

STANDIN_EXPORT int hipInit(unsigned flags) {
  if (flags != 0) return refuse(kInvalidValue);
  load_memory();
  started = count() > 0;
  return started ? 0 : refuse(kInvalidDevice);
}

STANDIN_EXPORT int hipRuntimeGetVersion(int* out) { return answer(out, rocm() * 10'000'000 + 221'153); }

STANDIN_EXPORT int hipGetDeviceCount(int* out) { return answer(out, count()); }

STANDIN_EXPORT int hipGetLastError() { return std::exchange(last_error, 0); }

STANDIN_EXPORT int hipPointerGetAttributes(braid::host::hip::PointerFacts* facts, const void* address) {
  if (!started) return refuse(kNotInitialized);
  if (facts == nullptr || address == nullptr) return refuse(kInvalidValue);
  const int place = place_of(address);
  if (place >= count()) return refuse(kInvalidDevice);
  if (place == kHost && rocm() < 6) return refuse(kInvalidValue);
  *facts = {.type = type_of(place), .device = place == kHost ? -2 : std::max(place, 0), .managed = place == kManaged};
  return 0;
}

STANDIN_EXPORT int hsa_system_get_info(int attribute, void* value) {
  if (!started) return kHsaNotInitialized;
  if (attribute != 0x204 || value == nullptr || rocm() < 6) return kHsaInvalidArgument;
  *static_cast<bool*>(value) = setting("dmabuf", 1) != 0;
  return 0;
}

STANDIN_EXPORT int hipExtMallocWithFlags(void** out, size_t bytes, unsigned flags) {
  demand(current_gpu >= 0 && capture_mode == 2, "an allocation has no GPU, or would spoil a graph being captured");
  auto* allocate = STANDIN_HOOK(standin_allocate);
  auto* allocate_on = STANDIN_HOOK(standin_allocate_on);
  if ((allocate == nullptr && allocate_on == nullptr) || (flags != 1 && (flags != 3 || rocm() < 6)))
    return refuse(kInvalidValue);
  *out = allocate_on != nullptr ? allocate_on(bytes, current_gpu) : allocate(bytes);
  return 0;
}

STANDIN_EXPORT int hipFree(void* address) { return free_memory(address); }

STANDIN_EXPORT int hipDeviceGetPCIBusId(char* text, int room, int device) { return write_bus_id(text, room, device); }

STANDIN_EXPORT int hsa_amd_portable_export_dmabuf(const void* address, size_t /*bytes*/, int* fd, uint64_t* offset) {
  auto* find = STANDIN_HOOK(standin_dmabuf_of);
  *fd = find != nullptr ? dup(find(address)) : -1;
  *offset = 0;
  return *fd >= 0 ? 0 : kHsaInvalidArgument;
}

STANDIN_EXPORT int hipGetDevice(int* out) { return answer(out, current_gpu = std::max(current_gpu, 0)); }

STANDIN_EXPORT int hipSetDevice(int device) {
  if (device < 0 || device >= count()) return refuse(kInvalidDevice);
  current_gpu = device;
  return 0;
}

STANDIN_EXPORT int hipMemcpyAsync(void* to, const void* from, size_t bytes, int kind, void* stream) {
  return kind == 4 ? Streams::get().copy(to, from, bytes, stream) : refuse(kInvalidValue);
}

STANDIN_EXPORT int hipStreamCreateWithPriority(void** out, unsigned flags, int /*priority*/) {
  return Streams::get().create_stream(out, flags);
}
STANDIN_EXPORT int hipStreamDestroy(void* stream) { return Streams::get().destroy_stream(stream); }
STANDIN_EXPORT int hipStreamSynchronize(void* stream) { return Streams::get().wait(stream); }
STANDIN_EXPORT int hipEventCreateWithFlags(void** out, unsigned /*flags*/) { return Streams::get().create_event(out); }
STANDIN_EXPORT int hipEventDestroy(void* event) { return Streams::destroy_event(event); }
STANDIN_EXPORT int hipEventRecord(void* event, void* stream) { return Streams::get().record(event, stream); }
STANDIN_EXPORT int hipEventQuery(void* event) { return Streams::get().query(event); }
STANDIN_EXPORT int hipHostMalloc(void** out, size_t bytes, unsigned /*flags*/) {
  return Streams::get().allocate(out, bytes);
}
STANDIN_EXPORT int hipHostFree(void* memory) { return Streams::get().free(memory); }
STANDIN_EXPORT int hipThreadExchangeStreamCaptureMode(int* mode) { return Streams::exchange_capture_mode(mode); }
