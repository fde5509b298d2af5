#pragma once

#include "harness/gpu.h"
#include "harness/job.h"

namespace harness {

/// Whether communicators split from this one use its connections and its plugin context.
enum class Splits { independent, shared };

class Communicator {
 public:
  /// Joins all ranks of the job.
  explicit Communicator(Job& job, Splits splits = Splits::independent);
  /// Joins the ranks of `parent` that give the same colour, in the order of their keys.
  Communicator(const Communicator& parent, int colour, int key);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  ncclComm_t get() const { return comm_; }
  int rank() const;
  int ranks() const;

  /// Waits until the stream is empty. Where cudaStreamSynchronize would hang on a network error, this throws.
  void wait(cudaStream_t stream);
  void abort();

 private:
  /// The others delegate to it, so that the destructor aborts a communicator whose init fails. NCCL's threads would
  /// otherwise still run during the exit, and crash in the CUDA runtime.
  Communicator() = default;

  ncclComm_t comm_ = nullptr;
};

}  // namespace harness
