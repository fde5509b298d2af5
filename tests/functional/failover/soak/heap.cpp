#include "functional/failover/soak/heap.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/socket.h>

#include <atomic>

#include "functional/harness/rank.h"

namespace braid::test {
namespace {

/// One fi_info with all that it points to is about 600 bytes, and each allocator adds its own.
constexpr int64_t kInfoBytes = 832;
std::atomic<int64_t> listeners_and_streams = 0;

template <class Function>
Function* find(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

}  // namespace

Heap Heap::take() {
  const auto count = find<size_t()>(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
  const struct mallinfo2 plain = mallinfo2();
  return {static_cast<int64_t>(count != nullptr ? count() : plain.uordblks + plain.hblkhd),
          libfabric_leaks() ? listeners_and_streams * kInfoBytes : 0};
}

// Each endpoint listens once. braid's own control links use accept4.
extern "C" [[gnu::visibility("default")]] int listen(int fd, int n) noexcept {
  static const auto real = find<int(int, int)>(RTLD_NEXT, "listen");
  ++listeners_and_streams;
  return real(fd, n);
}

extern "C" [[gnu::visibility("default")]] int accept(int fd, sockaddr* addr, socklen_t* addr_len) {
  static const auto real = find<int(int, sockaddr*, socklen_t*)>(RTLD_NEXT, "accept");
  const int stream = real(fd, addr, addr_len);
  if (stream >= 0) ++listeners_and_streams;
  return stream;
}

}  // namespace braid::test
