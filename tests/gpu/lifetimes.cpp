// Scenarios that make and end communicators.
#include <chrono>
#include <list>
#include <stdexcept>
#include <thread>

#include "base/format.h"
#include "harness/workbench.h"
#include "scenarios.h"

namespace scenarios {
namespace {

using namespace harness;
using namespace std::chrono_literals;

constexpr size_t kLargeMessage = 4 * kMiB + 4;

/// A communicator with data of its own.
struct Group {
  template <typename... Arguments>
  explicit Group(uint64_t salt, Arguments&&... arguments)
      : communicator(std::forward<Arguments>(arguments)...), workbench(communicator, kLargeMessage, salt) {}

  Communicator communicator;
  Workbench workbench;
};

/// All ranks launch in the same order, as NCCL requires of communicators that share a GPU.
void check_side_by_side(std::list<Group>& groups, const Options& options) {
  for (const auto& operation : options.operations) {
    for (const size_t bytes : {size_t{124}, kLargeMessage}) {
      braid::print_to(stdout, "checking {} of {} bytes on {} communicators\n", operation, bytes, groups.size());
      for (Group& group : groups) {
        group.workbench.select(operation, kFloat, bytes);
        group.workbench.refill();
      }
      for (Group& group : groups) group.workbench.enqueue();
      for (Group& group : groups) group.workbench.verify();
    }
  }
}

void abort_in_mid_operation(Job& job, const std::string& operation, const Options& options) {
  braid::print_to(stdout, "aborting {}\n", operation);
  Communicator communicator(job);
  Workbench workbench(communicator, options.largest_bytes);
  workbench.check(operation, kFloat, kLargeMessage);
  workbench.select(operation, kFloat, options.largest_bytes);
  for (int call = 0; call < 8; ++call) workbench.enqueue();
  job.barrier();
  const bool busy = cudaStreamQuery(workbench.stream()) == cudaErrorNotReady;
  // The first rank leaves while data flows, and the later ones leave a peer that is already going.
  std::this_thread::sleep_for(10ms + job.rank() * 20ms);
  communicator.abort();
  require(cudaStreamSynchronize(workbench.stream()), "waiting for the aborted kernels");
  if (!busy) throw std::runtime_error("the operations ended before the abort; raise --largest");
}

}  // namespace

void communicators(Job& job, const Options& options) {
  std::list<Group> groups;
  const int half = job.rank() % 2;
  uint64_t salt = 0;
  for (const Splits splits : {Splits::independent, Splits::shared}) {
    const Communicator& parent = groups.emplace_back(salt, job, splits).communicator;
    groups.emplace_back(salt + 1, parent, 0, job.ranks() - job.rank());
    if (job.ranks() >= 4) groups.emplace_back(salt + 2 + half, parent, half, job.rank());
    salt += 4;
  }
  // Ending the oldest first makes each split outlive its parent.
  for (; !groups.empty(); groups.pop_front()) check_side_by_side(groups, options);
}

void abort_beside_another(Job& job, const Options& options) {
  std::list<Group> groups;
  groups.emplace_back(1, job);
  check_side_by_side(groups, options);
  for (const char* operation : {"all-reduce", "all-to-all"}) {
    abort_in_mid_operation(job, operation, options);
    groups.emplace_back(groups.size() + 1, job);
    check_side_by_side(groups, options);
  }
}

void one_after_another(Job& job, const Options& options) {
  const auto live_and_end = [&](uint64_t salt) {
    std::list<Group> groups;
    groups.emplace_back(salt, job);
    check_side_by_side(groups, options);
  };
  live_and_end(1);
  abort_in_mid_operation(job, "all-reduce", options);
  live_and_end(2);
}

}  // namespace scenarios
