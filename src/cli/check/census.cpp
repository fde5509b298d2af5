#include "cli/check/census.h"

#include <chrono>
#include <filesystem>
#include <thread>

#include "cli/driver/outcome.h"
#include "cli/driver/trail.h"

namespace braid::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* kDescriptors = "/proc/self/fd";
constexpr const char* kThreads = "/proc/self/task";

size_t count(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

void require_at_most(size_t before, const char* folder, const char* things, const char* after) {
  for (int wait = 0; wait < 100 && count(folder) > before; ++wait) {
    std::this_thread::sleep_for(10ms);
    note_progress();
  }
  const size_t now = count(folder);
  require(now <= before, "{} rose from {} to {} after {}", things, before, now, after);
}

}  // namespace

Census Census::take() {
  // A runtime may start a helper along with the first thread, and that one is not the plugin's.
  std::thread([] {}).join();
  std::this_thread::sleep_for(10ms);  // A joined thread stays listed for an instant.
  return {count(kDescriptors), count(kThreads)};
}

void Census::require_no_more(const char* after) const {
  require_at_most(descriptors, kDescriptors, "descriptors", after);
  require_no_more_threads(after);
}

void Census::require_no_more_threads(const char* after) const { require_at_most(threads, kThreads, "threads", after); }

}  // namespace braid::cli
