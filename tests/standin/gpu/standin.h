// What the stand-ins for CUDA and HIP share. STANDIN_GPU describes the machine, in words such as `count=4 dmabuf=0`:
//
//   count=N       GPUs (8)
//   dmabuf=0|1    whether memory can be exported (1)
//   coherent=0|1  C2C, for CUDA (0)
//   rdma=0|1      whether virtual memory can be allocated for RDMA, for CUDA (1)
//   flush=0|1     whether CUDA can flush what NICs have written (1)
//   cuda=N        the driver's version (13000)
//   rocm=N        HIP's major version (6)
//   generation=N  the major compute capability, for CUDA (8)
//   taken=0|1     whether another process holds the GPUs in exclusive mode, for CUDA (0)
//   hangs=0|1     whether starting CUDA never ends (0)
//   drains=0|1    whether what NICs have written shows by itself, at the next copy (0)
//
// GPU N has the bus id 0000:aN:00.0. For a program that defines none of the functions below, STANDIN_GPU_MEMORY may
// name a library that does: libmemory-verbs.so or libmemory-ofi.so, by the NICs that must reach the memory.
#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#define STANDIN_EXPORT extern "C" __attribute__((visibility("default")))

/// A test defines this, and links with -export-dynamic. It returns an ordinal, or one of the values below.
STANDIN_EXPORT int standin_device_of(const void* address);
/// For CUDA's flush: makes all that NICs have written visible.
STANDIN_EXPORT void standin_flush_writes();
/// For HIP's allocations: memory that is never freed, and the DMA-BUF of an allocation.
STANDIN_EXPORT void* standin_allocate(size_t bytes);
STANDIN_EXPORT int standin_dmabuf_of(const void* address);
/// For all other allocations.
STANDIN_EXPORT void* standin_allocate_on(size_t bytes, int gpu);
STANDIN_EXPORT bool standin_free(void* address);

namespace braid::standin::gpu {

constexpr int kHost = -1;
/// Runtimes name a GPU for these too.
constexpr int kPinned = -2;
constexpr int kManaged = -3;

/// Errors, which both runtimes number alike.
constexpr int kInvalidValue = 1;
constexpr int kNotInitialized = 3;
constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;

inline int setting(const std::string& name, int otherwise) {
  const char* text = std::getenv("STANDIN_GPU");
  std::istringstream words(text != nullptr ? text : "");
  for (std::string word; words >> word;)
    if (word.starts_with(name + "=")) return std::stoi(word.substr(name.size() + 1));
  return otherwise;
}

inline int count() { return setting("count", 8); }

/// Null unless the test defines it.
#define STANDIN_HOOK(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_DEFAULT, #name))

inline void load_memory() {
  const char* library = std::getenv("STANDIN_GPU_MEMORY");
  if (library != nullptr && ::dlopen(library, RTLD_NOW | RTLD_GLOBAL) == nullptr) std::abort();
}

inline int write_bus_id(char* text, int room, int ordinal) {
  if (ordinal < 0 || ordinal >= count()) return kInvalidDevice;
  return std::snprintf(text, room, "0000:%02X:00.0", 0xa0 + ordinal) < room ? 0 : kInvalidValue;
}

inline int free_memory(void* address) {
  auto* release = STANDIN_HOOK(standin_free);
  return release != nullptr && release(address) ? 0 : kInvalidValue;
}

inline int place_of(const void* address) {
  auto* ask = STANDIN_HOOK(standin_device_of);
  return ask != nullptr ? ask(address) : kHost;
}

}  // namespace braid::standin::gpu
