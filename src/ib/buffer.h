#pragma once

#include <sys/mman.h>

#include "ib/adapter.h"

namespace braid::ib {

/// Zeroed memory that a NIC may read and write. It has pages of its own, which a fork may hide from the child.
class Buffer {
 public:
  Buffer(const Adapter& adapter, size_t size)
      : pages_(map(size, adapter), Unmap{size}), registration_(adapter.register_buffer({data(), size})) {}

  std::byte* data() const { return pages_.get(); }
  uint32_t local_key() const { return registration_->lkey; }
  uint32_t remote_key() const { return registration_->rkey; }

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* pages) const { ::munmap(pages, size); }
  };

  static std::byte* map(size_t size, const Adapter& adapter) {
    void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw_errno("map a frame ring", adapter.where());
    return static_cast<std::byte*>(pages);
  }

  std::unique_ptr<std::byte, Unmap> pages_;
  Owned<ibv_mr> registration_;
};

}  // namespace braid::ib
