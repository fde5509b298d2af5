#include "base/own_socket.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace braid {
namespace {

/// A bit for each descriptor up to the kernel's usual ceiling. It needs no lock, which a fork might find held.
constexpr int kBits = 64;
constexpr int kMostDescriptors = 1 << 20;
std::array<std::atomic<uint64_t>, kMostDescriptors / kBits> owned;
std::atomic<int> words_used = 0;

void close_owned() {
  for (int word = 0; word < words_used; ++word)
    for (uint64_t bits = owned[word].exchange(0); bits != 0; bits &= bits - 1)
      ::close(word * kBits + std::countr_zero(bits));
}

bool tracked(int fd) { return fd >= 0 && fd < kMostDescriptors; }

}  // namespace

OwnSocket::OwnSocket(int fd) : fd_(fd) {
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, close_owned);
  if (!tracked(fd)) return;
  for (int used = words_used; used <= fd / kBits;) words_used.compare_exchange_weak(used, fd / kBits + 1);
  owned[fd / kBits] |= uint64_t{1} << fd % kBits;
}

Descriptor OwnSocket::release() noexcept {
  if (const int fd = get(); tracked(fd)) owned[fd / kBits] &= ~(uint64_t{1} << fd % kBits);
  return std::move(fd_);
}

}  // namespace braid
