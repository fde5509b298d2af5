// What the ranks of a test do. Each scenario throws at the first thing that is wrong.
#pragma once

#include <string>
#include <vector>

#include "harness/job.h"

namespace scenarios {

inline constexpr size_t kMiB = size_t{1} << 20;

struct Options {
  std::vector<std::string> operations;
  size_t largest_bytes = 512 * kMiB;
  size_t calls = 70'000;
  bool registered = false;
};

/// Every operation in every type, at sizes from nothing up to the largest.
void sweep(harness::Job& job, const Options& options);
/// Every operation at each power of two from 1 KiB to the largest, five times over.
void cycles(harness::Job& job, const Options& options);
/// Every operation captured in a graph, which is replayed on new data.
void graphs(harness::Job& job, const Options& options);
/// More calls of the first operation on one communicator than a 16-bit sequence number can count.
void wrap(harness::Job& job, const Options& options);
/// The first operation at the largest size, until rank 0's input ends. A rank publishes its count of them as `calls`.
void loop(harness::Job& job, const Options& options);
/// The first operation, before whose last call rank 1 hangs until its input ends. A rank publishes its pid as `hung`.
void hang(harness::Job& job, const Options& options);

/// Communicators and their splits, busy at the same time, and ended while others live on.
void communicators(harness::Job& job, const Options& options);
/// Abort in mid-operation harms neither an older communicator nor a newer one.
void abort_beside_another(harness::Job& job, const Options& options);
/// A communicator works after the last one was destroyed or aborted, at which NCCL may unload the plugin.
void one_after_another(harness::Job& job, const Options& options);

}  // namespace scenarios
