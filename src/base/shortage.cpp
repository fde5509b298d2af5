#include "base/shortage.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

#include <array>
#include <span>

#include "base/descriptor.h"
#include "base/error.h"

namespace braid {

std::string shortage(size_t descriptors) {
  std::array<Descriptor, 32> probes;
  for (Descriptor& probe : std::span(probes).first(descriptors)) {
    probe = Descriptor(::eventfd(0, EFD_CLOEXEC));
    if (probe.get() < 0 && errno == EMFILE) return "is short of descriptors, so raise `ulimit -n`";
  }
  constexpr size_t kBytes = 64 << 20;
  void* pages = ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return formatted("is short of memory, so {}", kMemoryAdvice);
  ::munmap(pages, kBytes);
  return {};
}

}  // namespace braid
