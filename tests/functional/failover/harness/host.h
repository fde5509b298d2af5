// A process that runs a job in one of the namespaces, as the test sees it.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "functional/failover/harness/job.h"

namespace braid::test {

struct Footprint {
  size_t descriptors = 0;
  size_t threads = 0;
};

class Host {
 public:
  Host(Side host, const char* nics, const Wiring& wiring, const cli::Channel& peer);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  /// Has the process call `action` with its job, between two steps. It may capture only by value.
  template <class Action>
  void order(const Action& action) {
    static_assert(std::is_trivially_copyable_v<Action> && sizeof action <= sizeof Desk::action);
    new (desk_->action) Action(action);
    desk_->call = [](const void* copy, Job& job) { (*static_cast<const Action*>(copy))(job); };
  }
  bool busy() const { return desk_->call.load() != nullptr; }

  /// Collects its output, and fails the trial if it has ended without being told to.
  void watch();
  void dismiss() { desk_->dismissed = true; }
  void kill();
  void signal(int number) const;
  pid_t pid() const { return pid_; }
  bool running() const { return pid_ != 0; }

  const Gauges& gauges() const { return desk_->gauges; }
  Footprint footprint() const;
  std::vector<std::string> warnings_with(std::string_view words) const;

  const Side side;

 private:
  struct Desk {
    Gauges gauges;
    std::atomic<bool> dismissed;
    std::atomic<bool> signalled;          ///< From then on a late nap may be the test's own doing.
    std::atomic<Duration> longest_delay;  ///< The most by which a nap has ended late.
    std::atomic<void (*)(const void*, Job&)> call;
    alignas(std::max_align_t) std::byte action[128];
  };

  void serve(const char* nics, const cli::Channel& peer);
  void read_output();
  void measure_starvation();

  cli::Shared<Desk> desk_;
  pid_t pid_ = 0;
  Descriptor output_;
  std::string unfinished_line_;
  std::vector<std::string> warnings_;
  /// How long each thread had waited for a CPU, by its folder in /proc, and when that was read.
  std::map<std::string, Duration> waits_;
  Time waits_read_at_;
};

}  // namespace braid::test
