#include "scale/lock_probe.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

namespace braid::scale {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBytes = 8;
constexpr size_t kBatch = 200;
constexpr int kLastTag = 1;
/// After a longer gap between two calls this thread has been off its core, and the lock may have been free.
constexpr Duration kLongestGap = 20us;

/// Linux names a thread's CPU clock after its id.
clockid_t clock_of(pid_t thread) { return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U); }

}  // namespace

LockProbe::LockProbe(cli::Context& context)
    : comms_(cli::connect_to_self(context, 0)), source_(*comms_.send, kBytes), target_(*comms_.receive, kBytes) {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
    if (std::string name; std::ifstream(task.path() / "comm") >> name && name == "braid-control")
      clocks_.push_back(clock_of(std::stoi(task.path().filename())));
}

Duration LockProbe::cpu_of_others() const {
  Duration sum{};
  for (const clockid_t clock : clocks_)
    if (timespec time{}; ::clock_gettime(clock, &time) == 0) sum += 1s * time.tv_sec + 1ns * time.tv_nsec;
  return sum;
}

template <class Call>
void LockProbe::timed(Call call) {
  if (call()) return;
  Duration first = cpu_of_others();
  Duration longest{};
  for (Time before = read_clock();;) {
    const Duration used = cpu_of_others();
    if (call()) break;
    const Time now = read_clock();
    if (now - std::exchange(before, now) > kLongestGap) first = cpu_of_others();
    longest = std::max(longest, used - first);
  }
  ++holds_.count;
  holds_.over_100_us += longest > 100us ? 1 : 0;
  holds_.longest_us = std::max(holds_.longest_us, 1e6 * seconds(longest));
}

// Messages arrive in order, so when one with a tag of its own has, all before it wait for their receives.
void LockProbe::step() {
  int size = 0;
  const cli::Part part = target_.registration.part(target_.bytes());
  if (arrived_ > 0) {
    void* request = nullptr;
    timed([&] { return (request = comms_.receive->irecv({&part, 1})) != nullptr; });
    timed([&] { return comms_.receive->test(request, {&size, 1}); });
    --arrived_;
    return;
  }
  while (last_receive_ == nullptr && sends_.size() <= kBatch) {
    const cli::Part message = source_.registration.part(source_.bytes(), sends_.size() == kBatch ? kLastTag : 0);
    timed([&] { return sends_.emplace_back(comms_.send->isend(message)) != nullptr || (sends_.pop_back(), false); });
  }
  const cli::Part last = target_.registration.part(target_.bytes(), kLastTag);
  if (last_receive_ == nullptr) timed([&] { return (last_receive_ = comms_.receive->irecv({&last, 1})) != nullptr; });
  while (!sends_.empty() && comms_.send->test(sends_.back(), {})) sends_.pop_back();
  if (!sends_.empty() || !comms_.receive->test(last_receive_, {&size, 1})) return;
  last_receive_ = nullptr;
  arrived_ = kBatch;
}

Holds LockProbe::take() {
  clocks_.resize(std::min<size_t>(clocks_.size(), 1));
  return std::exchange(holds_, {});
}

}  // namespace braid::scale
