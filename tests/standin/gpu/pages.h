#pragma once

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <span>

namespace braid::standin::gpu {

/// Memory of a GPU, mapped twice.
class Pages {
 public:
  explicit Pages(size_t size) : dmabuf_(::memfd_create("device memory", MFD_CLOEXEC)) {
    if (::ftruncate(dmabuf_, static_cast<off_t>(size)) != 0) std::abort();
    addresses_ = map(size, PROT_NONE);
    contents_ = map(size, PROT_READ | PROT_WRITE);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    ::munmap(addresses_.data(), addresses_.size());
    ::munmap(contents_.data(), contents_.size());
    ::close(dmabuf_);
  }

  /// What the application passes around. The CPU faults on it.
  std::span<std::byte> addresses() const { return addresses_; }
  /// The same bytes as a kernel on the GPU sees them.
  std::span<std::byte> contents() const { return contents_; }
  /// A DMA-BUF of it all. It may be duplicated.
  int dmabuf() const { return dmabuf_; }
  bool is_exported_as(int fd) const {
    struct stat given {};
    struct stat own {};
    return ::fstat(fd, &given) == 0 && ::fstat(dmabuf_, &own) == 0 && own.st_ino == given.st_ino &&
           own.st_dev == given.st_dev;
  }

 private:
  std::span<std::byte> map(size_t size, int protection) const {
    void* start = ::mmap(nullptr, size, protection, MAP_SHARED, dmabuf_, 0);
    if (start == MAP_FAILED) std::abort();
    return {static_cast<std::byte*>(start), size};
  }

  int dmabuf_;
  std::span<std::byte> addresses_;
  std::span<std::byte> contents_;
};

}  // namespace braid::standin::gpu
