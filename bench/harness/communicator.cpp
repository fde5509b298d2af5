#include "harness/communicator.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>

namespace harness {
namespace {

using namespace std::chrono_literals;

ncclUniqueId agree_on_id(Job& job) {
  ncclUniqueId id{};
  const std::string bytes = job.from_first_rank([&] {
    require(ncclGetUniqueId(&id), "ncclGetUniqueId");
    return std::string(id.internal, sizeof id.internal);
  });
  bytes.copy(id.internal, sizeof id.internal);
  return id;
}

}  // namespace

Communicator::Communicator(Job& job, Splits splits) : Communicator() {
  require(cudaSetDevice(0), "cudaSetDevice");
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.splitShare = splits == Splits::shared ? 1 : 0;
  require(ncclCommInitRankConfig(&comm_, job.ranks(), agree_on_id(job), job.rank(), &config), "ncclCommInitRankConfig");
}

Communicator::Communicator(const Communicator& parent, int colour, int key) : Communicator() {
  require(ncclCommSplit(parent.get(), colour, key, &comm_, nullptr), "ncclCommSplit");
}

Communicator::~Communicator() {
  if (comm_ == nullptr) return;
  if (std::uncaught_exceptions() > 0) {
    ncclCommAbort(comm_);
  } else if (const ncclResult_t result = ncclCommDestroy(comm_); result != ncclSuccess) {
    // A destructor cannot throw, and a plugin that fails to close must not pass.
    std::printf("error: ncclCommDestroy: %s\n", ncclGetErrorString(result));
    std::_Exit(1);
  }
}

int Communicator::rank() const {
  int rank = 0;
  require(ncclCommUserRank(comm_, &rank), "ncclCommUserRank");
  return rank;
}

int Communicator::ranks() const {
  int ranks = 0;
  require(ncclCommCount(comm_, &ranks), "ncclCommCount");
  return ranks;
}

void Communicator::wait(cudaStream_t stream) {
  const auto spin_until = std::chrono::steady_clock::now() + 200us;
  cudaError_t state = cudaSuccess;
  while ((state = cudaStreamQuery(stream)) == cudaErrorNotReady) {
    ncclResult_t network = ncclSuccess;
    require(ncclCommGetAsyncError(comm_, &network), "ncclCommGetAsyncError");
    // The kernel has to end first, or unwinding would block in cudaFree.
    if (network != ncclSuccess) abort();
    require(network, "the operation failed");
    if (std::chrono::steady_clock::now() > spin_until) std::this_thread::sleep_for(50us);
  }
  require(state, "cudaStreamQuery");
}

void Communicator::abort() { require(ncclCommAbort(std::exchange(comm_, nullptr)), "ncclCommAbort"); }

}  // namespace harness
