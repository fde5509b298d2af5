#include "standin/bus/bus.h"

#include <dlfcn.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

#include "host/gpu_api.h"
#include "standin/bus/shared.h"
#include "standin/environment.h"

namespace braid::standin::bus {
namespace {

namespace cuda = host::cuda;
using host::Symbol;

constexpr uint64_t kPage = 4096;
constexpr int kBufferId = 7;
constexpr int kAsDescriptor = 1;
constexpr Symbol<int(uint64_t*, size_t*, uint64_t)> kAddressRange{"cuMemGetAddressRange_v2"};
constexpr Symbol<int(uint64_t*, uint64_t)> kRetainAllocation{"cuMemRetainAllocationHandle"};
constexpr Symbol<int(uint64_t)> kReleaseAllocation{"cuMemRelease"};
constexpr Symbol<int(int*, uint64_t, int, uint64_t)> kExport{"cuMemExportToShareableHandle"};
constexpr Symbol<int(IpcHandle*, uint64_t)> kIpcHandle{"cuIpcGetMemHandle"};

[[noreturn]] void fatal(const std::string& what) {
  std::fprintf(stderr, "emulated GPU bus: %s\n", what.c_str());
  std::abort();
}

Shared& shared() {
  static auto* const mapped = map_sparse<Shared>(variable("STANDIN_BUS"));
  if (mapped == nullptr) fatal("STANDIN_BUS is not what a running gpu-bus has printed");
  return *mapped;
}

template <class Condition>
void await(Condition holds) {
  for (unsigned spins = 1; !holds(); ++spins) {
    if (spins % 4096 != 0) continue;
    if (!is_alive(shared().server)) fatal("gpu-bus has ended");
    ::sched_yield();
  }
}

/// Returns -1 in a process that has not loaded CUDA.
template <class Signature, class... Arguments>
int call(Symbol<Signature> symbol, Arguments... arguments) {
  const std::unique_ptr<void, int (*)(void*)> driver(::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), ::dlclose);
  auto* function = driver ? reinterpret_cast<Signature*>(::dlsym(driver.get(), symbol.name)) : nullptr;
  return function != nullptr ? function(arguments...) : -1;
}

template <class Signature, class... Arguments>
void must(Symbol<Signature> symbol, Arguments... arguments) {
  if (const int error = call(symbol, arguments...))
    fatal(std::string(symbol.name) + " failed with " + std::to_string(error));
}

class CurrentContext {
 public:
  explicit CurrentContext(int ordinal) {
    must(cuda::kDevice, &device_, ordinal);
    must(cuda::kRetain, &context_, device_);
    must(cuda::kPush, context_);
  }
  ~CurrentContext() {
    call(cuda::kPop, &context_);
    call(cuda::kRelease, device_);
  }

 private:
  int device_ = 0;
  void* context_ = nullptr;
};

uint64_t ask(const Request& request) {
  const std::lock_guard lock(shared().mutex);
  shared().request = request;
  shared().asked = true;
  while (shared().asked && is_alive(shared().server)) ::usleep(20);
  return shared().asked ? 0 : shared().request.address;
}

uint64_t map(uint64_t start, uint64_t size) {
  Request request{.kind = Request::map_descriptor, .process = ::getpid(), .descriptor = -1, .size = size};
  if (uint64_t allocation = 0; call(kRetainAllocation, &allocation, start) == 0) {
    must(kExport, &request.descriptor, allocation, kAsDescriptor, 0);
    must(kReleaseAllocation, allocation);
    // Under Yama, this lets the launcher's descendants take the descriptor.
    ::prctl(PR_SET_PTRACER, static_cast<unsigned long>(shared().launcher));
  } else {
    request.kind = Request::map_handle;
    must(kIpcHandle, &request.handle, start);
  }
  const uint64_t mapped = ask(request);
  if (request.descriptor >= 0) ::close(request.descriptor);
  if (mapped == 0) fatal("gpu-bus did not map " + std::to_string(size) + " bytes; its own output says why");
  return mapped;
}

/// Calls `step` with a lane, for each part's offset and length.
template <class Step>
void in_parts(size_t length, Step step) {
  std::optional<Lane> lane;
  await([&] { return (lane = Lane::take()).has_value(); });
  for (size_t offset = 0; offset < length; offset += kLargestCopy)
    step(*lane, offset, std::min(kLargestCopy, length - offset));
}

void copy_on(const Lane& lane, uint64_t to, uint64_t from, size_t length) {
  lane.start(to, from, length);
  await([&] { return lane.done(); });
}

}  // namespace

std::shared_ptr<const Window> Window::onto(uint64_t address) {
  if (variable("STANDIN_BUS").empty()) return nullptr;
  int type = 0;
  int ordinal = 0;
  uint64_t allocation = 0;
  std::array names{cuda::kMemoryType, cuda::kOrdinal, kBufferId};
  std::array<void*, names.size()> values{&type, &ordinal, &allocation};
  if (call(cuda::kPointerAttributes, names.size(), names.data(), values.data(), address) != 0 ||
      type != cuda::kDeviceMemory)
    return nullptr;

  static auto& mutex = *new std::mutex;
  static auto& windows = *new std::map<uint64_t, std::weak_ptr<const Window>>;
  const std::lock_guard lock(mutex);
  std::erase_if(windows, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = windows[allocation].lock()) return known;
  const CurrentContext context(ordinal);
  uint64_t start = 0;
  size_t size = 0;
  must(kAddressRange, &start, &size, address);
  auto made = std::make_shared<const Window>(start, size);
  windows[allocation] = made;
  return made;
}

Window::Window(uint64_t start, uint64_t size) : start_(start), size_(size), mapped_(map(start, size)) {}

Window::~Window() { ask({.kind = Request::unmap, .address = mapped_}); }

bool Window::covers(uint64_t address, uint64_t length) const {
  return address >= start_ && address + length <= (start_ + size_ + kPage - 1) / kPage * kPage;
}

std::optional<Lane> Lane::take() {
  Shared& all = shared();
  for (unsigned lane = 0; lane < kLanes; ++lane)
    if (!all.taken[lane] && !all.taken[lane].exchange(true)) return Lane(&all.lanes.each[lane]);
  return {};
}

void Lane::Release::operator()(LaneState* state) const { shared().taken[state - shared().lanes.each] = false; }

std::byte* Lane::bounce(uint64_t other) const {
  return reinterpret_cast<std::byte*>(state_->bounce) + other % kVectorBytes;
}

uint64_t Lane::bounce_on_bus(uint64_t other) const {
  return shared().lanes_address + (bounce(other) - reinterpret_cast<std::byte*>(&shared().lanes));
}

void Lane::start(uint64_t to, uint64_t from, size_t length) const {
  const uint64_t phase = (state_->done_phase ^ 1) << kPhaseBit;
  std::atomic_ref(state_->order[0]).store(phase | length >> kHalfLengthBits << kAddressBits | to);
  std::atomic_ref(state_->order[1]).store(phase | length % (1U << kHalfLengthBits) << kAddressBits | from);
}

bool Lane::done() const { return std::atomic_ref(state_->done_phase).load() == state_->order[1] >> kPhaseBit; }

void read(uint64_t from, std::span<std::byte> into) {
  in_parts(into.size(), [&](const Lane& lane, size_t offset, size_t length) {
    copy_on(lane, lane.bounce_on_bus(from), from + offset, length);
    std::memcpy(&into[offset], lane.bounce(from), length);
  });
}

void write(uint64_t to, std::span<const std::byte> from) {
  in_parts(from.size(), [&](const Lane& lane, size_t offset, size_t length) {
    std::memcpy(lane.bounce(to), &from[offset], length);
    copy_on(lane, to + offset, lane.bounce_on_bus(to), length);
  });
}

void copy(uint64_t to, uint64_t from, size_t length) {
  in_parts(length,
           [&](const Lane& lane, size_t offset, size_t part) { copy_on(lane, to + offset, from + offset, part); });
}

}  // namespace braid::standin::bus
