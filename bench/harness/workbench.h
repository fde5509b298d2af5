#pragma once

#include <string>
#include <vector>

#include "harness/communicator.h"
#include "harness/operations.h"

namespace harness {

/// A stream and two buffers, on which one operation at a time is run and verified.
/// All ranks of the communicator make the same calls.
class Workbench {
 public:
  /// Workbenches with different salts send different data, which exposes any that crosses between communicators.
  Workbench(Communicator& communicator, size_t largest_bytes, uint64_t salt = 0);

  /// Lets NCCL hand the buffers themselves to the network.
  void register_buffers();

  /// Chooses the operation that the calls below refer to. `bytes` is rounded up to whole elements.
  void select(const std::string& operation, const ElementType& type, size_t bytes);
  /// Gives the input new values and poisons the output.
  void refill();
  void enqueue() const { plan_.enqueue(); }
  /// Waits, and throws unless every element of the output is right and the bytes after it are still poison.
  void verify();
  /// All four steps.
  void check(const std::string& operation, const ElementType& type, size_t bytes);

  cudaStream_t stream() const { return stream_.get(); }

 private:
  void compare_output();

  Communicator& communicator_;
  size_t largest_bytes_;
  uint64_t iteration_;
  Stream stream_;
  DeviceMemory plain_input_;
  DeviceMemory plain_output_;
  std::vector<std::shared_ptr<void>> registrations_;
  std::unique_ptr<Exchange> exchange_;  ///< Made on first use.
  std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
  PinnedMemory window_;
  std::string description_;
  const Pattern* pattern_ = nullptr;
  Plan plan_{};
  Pattern::Runs expected_;
};

}  // namespace harness
