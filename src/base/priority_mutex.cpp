#include "base/priority_mutex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

namespace braid {

bool PriorityMutex::await(Time deadline) {
  const auto [whole, nanoseconds] = std::div(deadline.time_since_epoch().count(), int64_t{1'000'000'000});
  const timespec until{whole, nanoseconds};
  for (uint32_t seen = state_.fetch_add(kWaiter, std::memory_order_relaxed) + kWaiter;;) {
    const bool held = (seen & kHeld) != 0;
    if (held && read_clock() < deadline) {
      ::syscall(SYS_futex, &state_, FUTEX_WAIT_BITSET_PRIVATE, seen, &until, nullptr, FUTEX_BITSET_MATCH_ANY);
      seen = state_.load(std::memory_order_relaxed);
    } else if (state_.compare_exchange_weak(seen, (seen - kWaiter) | kHeld, std::memory_order_acquire,
                                            std::memory_order_relaxed)) {
      return !held;
    }
  }
}

void PriorityMutex::wake_one() { ::syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace braid
