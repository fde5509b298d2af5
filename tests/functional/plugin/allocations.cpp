// Once a connection is warm, a message costs no allocation on any thread.
#include <algorithm>
#include <atomic>
#include <cerrno>

#include "functional/harness/rank.h"
#include "functional/harness/stream.h"
#include "functional/host/helpers.h"
#include "functional/tuner/communicator.h"

namespace {
std::atomic<uint64_t> allocations = 0;
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name): glibc's names.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* block, size_t size) noexcept { return ++allocations, __libc_realloc(block, size); }
void* memalign(size_t alignment, size_t size) noexcept { return ++allocations, __libc_memalign(alignment, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = memalign(alignment, size);
  return *block != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#endif

namespace braid::test {
namespace {

const bool kCounting = skip_unless(!sanitized(), "a sanitizer has its own malloc");

void expect_no_allocation(int mode_number, size_t size, uint64_t batch) {
  const std::string mode = use_mode(mode_number);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank;
    const End end = connect(rank.context, peer, leads);
    const uint64_t unregistered = allocations;
    Stream stream(end, size);
    expect(allocations > unregistered, "the count misses the plugin's allocations in regMr");

    // A pool may grow whenever traffic reaches a new peak. What is paid for each message shows in every batch.
    uint64_t fewest = UINT64_MAX;
    stream.limit = 0;
    for (int round = 0; round < 4; ++round) {
      const uint64_t before = allocations;
      stream.limit += batch;
      finish(stream);
      fewest = std::min(fewest, allocations - before);
    }
    peer.meet();
    report(formatted("{}: {} allocations to {} {} messages of {} bytes", mode, fewest, leads ? "send" : "receive",
                     batch, size));
    peer.meet();
    expect(fewest == 0, "every batch of {} messages allocated, {} times at the least", batch, fewest);
  });
}

TEST_EACH(small_messages_allocate_nothing, kModes) { expect_no_allocation(_i, 64, 4000); }

TEST_EACH(large_messages_allocate_nothing, kModes) { expect_no_allocation(_i, 1'100'000, 150); }

TEST_EACH(decisions_of_the_tuner_allocate_nothing, 5) {
  const Scratch scratch;
  setenv("NCCL_TUNER_CONFIG_FILE", scratch.write("rules", "*,0,1K,ring,ll,4,*,*\n").c_str(), 1);
  TunedCommunicator comm(2 + _i);
  const uint64_t before = allocations;
  int channels = 0;
  for (const uint64_t bytes : {8, 2048}) channels += comm.ask({tuner::kReduce, bytes}, UINT32_MAX).channels;
  const uint64_t made = allocations - before;
  ck_assert(made == 0 && channels == 4);
}

}  // namespace
}  // namespace braid::test
