// What connections cost in memory, descriptors, threads and idle CPU time. Sanitizers distort memory and time.
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <filesystem>
#include <fstream>
#include <optional>
#include <thread>

#include "functional/harness/rank.h"
#include "functional/harness/stream.h"
#include "suite.h"

namespace braid::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kSmall = 64;
constexpr size_t kLarge = 100'000;  ///< Too large to be copied, so it takes a path.

// glibc counts the freed blocks that each thread keeps as in use, and reads its tunables only when a program starts.
[[gnu::constructor]] void restart_without_thread_caches() {
  constexpr const char* kNoCaches = "glibc.malloc.tcache_count=0";
  const char* const tunables = std::getenv("GLIBC_TUNABLES");
  if (tunables != nullptr && std::string_view(tunables) == kNoCaches) return;
  setenv("GLIBC_TUNABLES", kNoCaches, 1);
  execl("/proc/self/exe", program_invocation_name, nullptr);
}

struct Footprint {
  static Footprint take() {
    std::this_thread::sleep_for(100ms);  // The peer's last words, and threads that have been joined, take a moment.
    const auto count = [](const char* folder) {
      return std::distance(std::filesystem::directory_iterator(folder), {});
    };
    long pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    const struct mallinfo2 heap = mallinfo2();
    return {count("/proc/self/fd"), count("/proc/self/task"), static_cast<long>(heap.uordblks + heap.hblkhd),
            pages * sysconf(_SC_PAGESIZE)};
  }

  Footprint operator-(const Footprint& before) const {
    return {descriptors - before.descriptors, threads - before.threads, heap - before.heap, resident - before.resident};
  }

  std::string text() const {
    return formatted("{} descriptors, {} threads, {} KiB of heap and {} KiB resident", descriptors, threads,
                     heap / 1024, resident / 1024);
  }

  long descriptors = 0;
  long threads = 0;
  long heap = 0;
  long resident = 0;
};

/// Neither rank moves on until both have been measured. Descriptors, threads and heap beyond `most` get a while to go:
/// a closed connection is freed only once the control threads have spoken.
Footprint take_together(const cli::Channel& peer, const std::optional<Footprint>& most = {}) {
  peer.meet();
  Footprint footprint = Footprint::take();
  const auto above = [&] {
    return footprint.descriptors > most->descriptors || footprint.threads > most->threads ||
           footprint.heap > most->heap;
  };
  for (int look = 0; most && above() && look < 100; ++look) footprint = Footprint::take();
  peer.meet();
  return footprint;
}

/// A peer that a busy machine makes late is dialled again, and a second control link may stay open.
void never_redial() { setenv("BRAID_PATH_TIMEOUT", "60s", 1); }

void use(const End& end) {
  for (const size_t size : {kSmall, kLarge}) finish(Stream(end, size, 1));
}

/// A path gets its socket on first use, so enough is sent to use them all.
End warmed(End end) {
  finish(Stream(end, 2 << 20, 2 * Stream::kDepth));
  return end;
}

const char* role(bool sends) { return sends ? "sender" : "receiver"; }

// The first connection also pays for what all share.
TEST_EACH(connections_to_one_peer_add_64_kib_each_and_no_descriptor, kModes) {
  const std::string mode = use_mode(_i);
  const long count = sanitized() ? 64 : 1024;
  never_redial();
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank;
    const cli::Pages memory(kLarge);
    const Footprint none = take_together(peer);
    std::vector<End> ends{warmed(connect(rank.context, peer, leads))};
    const Footprint one = take_together(peer);
    std::deque<cli::Registration> registrations;
    while (std::ssize(ends) < count) {
      use(ends.emplace_back(connect(rank.context, peer, leads)));
      registrations.emplace_back(*ends.back().comm, memory.bytes());
    }
    const Footprint all = take_together(peer, Footprint{one.descriptors, one.threads, LONG_MAX});

    const Footprint added = all - one;
    const long each = std::max(added.heap, added.resident) / (count - 1);
    report(formatted("{}, {}: the first connection adds {}; {} more add {}, or {:.1f} KiB each", mode, role(leads),
                     (one - none).text(), count - 1, added.text(), static_cast<double>(each) / 1024));
    peer.meet();
    expect(added.descriptors <= 0 && added.threads <= 0, "{} connections added {}", count - 1, added.text());
    expect(sanitized() || each <= 64 << 10, "a connection costs {} bytes", each);
  });
}

/// Runs `cycle` until pools have their size, and then `count` times more.
void expect_flat(const std::string& what, const cli::Channel& peer, int count, const std::function<void()>& cycle) {
  // Less than the smallest block of the heap, 32 bytes, for each of 1,000 cycles.
  constexpr long kHeapSlack = 24 << 10;
  constexpr long kResidentSlack = 8 << 20;
  for (int i = 0; i < count / 5; ++i) cycle();
  const Footprint before = take_together(peer);
  for (int i = 0; i < count; ++i) cycle();
  const Footprint most{before.descriptors, before.threads, sanitized() ? LONG_MAX : before.heap + kHeapSlack};
  const Footprint added = take_together(peer, most) - before;
  report(formatted("{}: {} cycles add {}", what, count, added.text()));
  peer.meet();
  const bool memory_flat = sanitized() || (added.heap <= kHeapSlack && added.resident <= kResidentSlack);
  expect(added.descriptors <= 0 && added.threads <= 0 && memory_flat, "{} cycles added {}", count, added.text());
}

TEST_EACH(opening_and_closing_connections_leaves_nothing, kModes) {
  const std::string mode = use_mode(_i);
  never_redial();
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank;
    warmed(connect(rank.context, peer, leads));
    expect_flat(formatted("{}, {}, connections", mode, role(leads)), peer, sanitized() ? 50 : 1000,
                [&] { use(connect(rank.context, peer, leads)); });
  });
}

TEST_EACH(opening_and_closing_communicators_leaves_nothing, kModes) {
  const std::string mode = use_mode(_i);
  run_pair([&](const cli::Channel& peer, bool leads) {
    const Rank rank;
    expect_flat(formatted("{}, {}, communicators", mode, role(leads)), peer, sanitized() ? 5 : 50, [&] {
      cli::Context context(*rank.net);
      use(connect(context, peer, leads));
      peer.meet();
    });
  });
}

TEST(peer_that_is_only_slow_to_answer_is_not_called_again) {
  setenv("BRAID_PATH_TIMEOUT", "2s", 1);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank;
    std::optional<End> end = warmed(connect(rank.context, peer, leads));
    const auto other = static_cast<pid_t>(peer.swap(getpid()));
    const Footprint before = take_together(peer);
    if (!leads) return peer.meet();
    kill(other, SIGSTOP);
    std::this_thread::sleep_for(100ms);
    end.reset();
    std::this_thread::sleep_for(1500ms);
    const Footprint added = Footprint::take() - before;
    kill(other, SIGCONT);
    peer.meet();
    expect(added.descriptors <= 0, "it opened {} more descriptors", added.descriptors);
  });
}

/// The CPU time of all threads, as a share of one core, while the caller sleeps.
double idle_load() {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t used = std::clock();
  std::this_thread::sleep_for(1s);
  const std::chrono::duration<double> slept = std::chrono::steady_clock::now() - start;
  return static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC / slept.count();
}

TEST_EACH(idle_process_uses_under_1_percent_of_a_core, kModes) {
  const std::string mode = use_mode(_i);
  const double allowed = sanitized() ? 0.1 : 0.01;
  run_pair([&](const cli::Channel& peer, bool leads) {
    Rank rank;
    std::vector<End> ends;
    for (const bool forwards : {true, false}) {
      ends.push_back(warmed(connect(rank.context, peer, leads == forwards)));
      for (int i = 1; i < 32; ++i) use(ends.emplace_back(connect(rank.context, peer, leads == forwards)));
    }
    peer.meet();
    std::this_thread::sleep_for(500ms);  // For the last acknowledgements.
    const double load = idle_load();
    report(formatted("{}: {:.2f}% of a core when idle with {} connections", mode, 100 * load, ends.size()));
    peer.meet();
    expect(load < allowed, "an idle process used {:.2f}% of a core", 100 * load);
    for (const End& end : ends) use(end);
  });
}

}  // namespace
}  // namespace braid::test
