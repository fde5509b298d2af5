#pragma once

#include <cstddef>
#include <span>

namespace braid::tuner {

/// Corrects NCCL's cost model for TCP, where each message costs system calls and each byte is copied twice. It goes
/// only by what all ranks have alike.
class Builtin {
 public:
  Builtin(size_t ranks, size_t nodes, bool sets_channels = true)
      : ranks_(ranks), nodes_(nodes), sets_channels_(sets_channels) {}

  /// `costs` has a row of `protocols` for each algorithm, and what is negative there stays ruled out. A cost of 0 is a
  /// rule's choice, which stays too. Returns the number of channels, or 0 to leave that to NCCL.
  int choose(int collective, size_t bytes, std::span<float> costs, int protocols) const;

 private:
  void correct(int collective, size_t bytes, std::span<float> costs, int protocols) const;
  /// What one step of the algorithm sends to the next rank.
  size_t step_bytes(int collective, int algorithm, size_t bytes) const;
  /// The algorithm for a collective so small that hops count more than bytes, or kAny.
  int favourite(int collective, size_t bytes) const;
  int channels(int collective, int algorithm, int protocol, size_t bytes) const;

  size_t ranks_;
  size_t nodes_;
  bool sets_channels_;
};

}  // namespace braid::tuner
