// Scenarios that vary the traffic on one communicator.
#include <poll.h>
#include <unistd.h>

#include "base/format.h"
#include "harness/workbench.h"
#include "scenarios.h"

namespace scenarios {
namespace {

using namespace harness;

/// Most are an odd number of floats, just off a size at which NCCL or a plugin may cut or handle a message differently.
std::vector<size_t> sizes_up_to(size_t largest) {
  constexpr size_t kSizes[] = {0,      1,       20,        124,  1'024,        4'100,          32'772,
                               65'536, 131'076, 1'000'003, kMiB, 4 * kMiB - 4, 16 * kMiB + 12, 100'000'004};
  std::vector<size_t> sizes;
  for (const size_t bytes : kSizes) {
    if (bytes < largest) sizes.push_back(bytes);
  }
  sizes.push_back(largest);
  return sizes;
}

std::vector<ElementType> element_types() {
  if (platform().compute_capability >= 9) return {kFloat, kBfloat16, kFloat8};
  braid::print_to(stdout, "leaving out FP8, which NCCL cannot add on this GPU\n");
  return {kFloat, kBfloat16};
}

bool input_ended() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 0) > 0;
}

}  // namespace

void sweep(Job& job, const Options& options) {
  Communicator communicator(job);
  Workbench workbench(communicator, options.largest_bytes);
  const std::vector<ElementType> types = element_types();
  for (const size_t bytes : sizes_up_to(options.largest_bytes)) {
    for (const auto& operation : options.operations) {
      braid::print_to(stdout, "checking {} of {} bytes\n", operation, bytes);
      for (const ElementType& type : types) workbench.check(operation, type, bytes);
    }
  }
}

void cycles(Job& job, const Options& options) {
  Communicator communicator(job);
  Workbench workbench(communicator, options.largest_bytes);
  for (int cycle = 1; cycle <= 5; ++cycle) {
    for (size_t bytes = 1024; bytes <= options.largest_bytes; bytes *= 2) {
      braid::print_to(stdout, "checking {} bytes in cycle {}\n", bytes, cycle);
      for (const auto& operation : options.operations) workbench.check(operation, kFloat, bytes);
    }
  }
}

void graphs(Job& job, const Options& options) {
  Communicator communicator(job);
  Workbench workbench(communicator, options.largest_bytes);
  for (const auto& operation : options.operations) {
    for (const size_t bytes : {size_t{20}, options.largest_bytes / 64, options.largest_bytes}) {
      braid::print_to(stdout, "checking a graph of {} of {} bytes\n", operation, bytes);
      workbench.check(operation, kFloat, bytes);
      const Graph graph = capture(workbench.stream(), [&] { workbench.enqueue(); });
      for (int replay = 0; replay < 3; ++replay) {
        workbench.refill();
        require(cudaGraphLaunch(graph.get(), workbench.stream()), "cudaGraphLaunch");
        workbench.verify();
      }
    }
  }
}

void wrap(Job& job, const Options& options) {
  Communicator communicator(job);
  Workbench workbench(communicator, kMiB);
  for (size_t call = 0; call < options.calls; ++call) {
    if (call % 5'000 == 0) braid::print_to(stdout, "checking call {} of {}\n", call, options.calls);
    // Mostly small, for speed; the rest keep the streams that carry large messages counting too.
    workbench.check(options.operations.front(), kFloat, call % 16 == 0 ? kMiB : 4'096);
  }
}

void loop(Job& job, const Options& options) {
  constexpr size_t kCallsPerBatch = 16;
  Communicator communicator(job);
  Workbench workbench(communicator, options.largest_bytes);
  if (options.registered) workbench.register_buffers();
  size_t calls = 0;
  // Every rank must make as many calls as the others, so one decides for all.
  while (job.from_first_rank([] { return input_ended() ? "stop" : "go"; }) == "go") {
    for (size_t call = 0; call < kCallsPerBatch; ++call) {
      workbench.check(options.operations.front(), kFloat, options.largest_bytes);
      job.publish("calls", std::to_string(++calls));
    }
  }
}

void hang(Job& job, const Options& options) {
  Communicator communicator(job);
  Workbench workbench(communicator, options.largest_bytes);
  const auto call = [&] { workbench.check(options.operations.front(), kFloat, options.largest_bytes); };
  // NCCL connects in the first call, and until then would wait in its bootstrap.
  call();
  call();
  job.barrier();
  job.publish("hung", std::to_string(::getpid()));
  while (job.rank() == 1 && !input_ended()) ::usleep(10'000);
  call();
}

}  // namespace scenarios
