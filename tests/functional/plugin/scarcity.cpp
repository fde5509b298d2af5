#include "functional/plugin/scarcity.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

namespace braid::test {
namespace {

constexpr std::array kOthers{"/standin/", "/libamd", "/libhsa", "/libcuda"};

/// A stand-in, or a GPU's runtime, which aborts if it is refused memory as it loads.
bool called_by_other_library() {
  std::array<void*, 32> frames{};
  const int depth = ::backtrace(frames.data(), frames.size());
  return std::any_of(frames.begin(), frames.begin() + depth, [](void* frame) {
    Dl_info place{};
    return ::dladdr(frame, &place) != 0 && std::ranges::any_of(kOthers, [&](const char* word) {
             return std::strstr(place.dli_fname, word) != nullptr;
           });
  });
}

}  // namespace

bool Ration::grants() {
  ++deciding;
  const uint64_t number = asked++;
  const bool granted = number < first_refused || number > last_refused || called_by_other_library();
  --deciding;
  return granted;
}

// A thread that is still looking at its callers needs the loader's lock, which a dlclose that joins it would hold.
void Ration::lift() {
  first_refused = UINT64_MAX;
  while (deciding > 0) ::sched_yield();
}

Ration& allocations() {
  static constinit Ration ration;
  return ration;
}

Ration& threads() {
  static constinit Ration ration;
  return ration;
}

}  // namespace braid::test

// A sanitizer has its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#pragma GCC visibility push(default)

void* operator new(size_t size) {
  void* block = braid::test::allocations().grants() ? std::malloc(size) : nullptr;
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                              void* argument) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_create)>(::dlsym(RTLD_NEXT, "pthread_create"));
  return braid::test::threads().grants() ? real(thread, attributes, start, argument) : EAGAIN;
}

#pragma GCC visibility pop
#endif
