#include "standin/bus/lane.h"

namespace braid::standin::bus {
namespace {

constexpr unsigned kThreads = 512;
constexpr unsigned kLoadsInFlight = 8;
constexpr unsigned kPollsPerStopCheck = 32;

/// With vectors, neighbouring threads of a warp store a line of 128 bytes in one instruction, which LL128 relies on.
/// The loads pass by the multiprocessor's cache, which may hold an earlier message.
template <class Word>
__device__ size_t copy_words(uint64_t to, uint64_t from, size_t length) {
  const size_t count = length / sizeof(Word);
  for (size_t first = threadIdx.x; first < count; first += kLoadsInFlight * kThreads) {
    Word words[kLoadsInFlight];
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; ++i)
      if (first + i * kThreads < count) words[i] = __ldcv(reinterpret_cast<const Word*>(from) + first + i * kThreads);
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; ++i)
      if (first + i * kThreads < count) __stwt(reinterpret_cast<Word*>(to) + first + i * kThreads, words[i]);
  }
  return count * sizeof(Word);
}

__device__ void copy(uint64_t to, uint64_t from, size_t length) {
  size_t done = 0;
  if ((to | from) % sizeof(uint4) == 0)
    done = copy_words<uint4>(to, from, length);
  else if ((to | from) % sizeof(unsigned) == 0)
    done = copy_words<unsigned>(to, from, length);
  copy_words<unsigned char>(to + done, from + done, length - done);
}

__global__ void __launch_bounds__(kThreads) serve(Lanes* lanes) {
  __shared__ ulonglong2 order;
  __shared__ bool stopping;
  LaneState& lane = lanes->each[blockIdx.x];
  volatile uint64_t& done_phase = lane.done_phase;
  uint64_t phase = done_phase;
  for (unsigned polls = 0;;) {
    if (threadIdx.x == 0) {
      ulonglong2 seen;
      bool stop = false;
      do {
        asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(seen.x), "=l"(seen.y)
                     : "l"(lane.order)
                     : "memory");
        stop = ++polls % kPollsPerStopCheck == 0 && *static_cast<volatile uint32_t*>(&lanes->stopping) != 0;
      } while (!stop && (seen.x >> kPhaseBit == phase || seen.y >> kPhaseBit == phase));
      order = seen;
      stopping = stop;
    }
    __syncthreads();
    if (stopping) return;
    constexpr uint64_t kAddress = (uint64_t{1} << kAddressBits) - 1;
    constexpr uint64_t kHalf = (uint64_t{1} << kHalfLengthBits) - 1;
    copy(order.x & kAddress, order.y & kAddress,
         (order.x >> kAddressBits & kHalf) << kHalfLengthBits | (order.y >> kAddressBits & kHalf));
    __syncthreads();
    phase ^= 1;
    if (threadIdx.x == 0) {
      __threadfence_system();
      done_phase = phase;
    }
  }
}

}  // namespace

void launch_kernel(Lanes* lanes) { serve<<<kLanes, kThreads>>>(lanes); }

}  // namespace braid::standin::bus
