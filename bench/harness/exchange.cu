#include <nccl_device.h>

#include <algorithm>
#include <exception>
#include <stdexcept>

#include "harness/exchange.h"

namespace harness {
namespace {

constexpr int kMostRanks = 64;
constexpr int kThreads = 256;
/// Few, so that the kernels of all ranks fit one GPU at once.
constexpr size_t kMostCopyingBlocks = 16;

struct Blocks {
  Exchange::Block to[kMostRanks];
};

// Each peer has two signals here, which count the calls for which it has been ready, and those whose data has come.
__device__ void exchange_with(int peer, const ncclDevComm& comm, ncclWindow_t input, ncclWindow_t output,
                              Exchange::Block block) {
  const ncclGin gin(comm, 0);
  const ncclTeam world = ncclTeamWorld(comm);
  const auto ready = [](int rank) { return static_cast<ncclGinSignal_t>(2 * rank); };
  const auto arrived = [](int rank) { return static_cast<ncclGinSignal_t>(2 * rank + 1); };
  const uint64_t call = gin.readSignal(arrived(peer)) + 1;

  gin.signal(world, peer, ncclGin_SignalInc{ready(comm.rank)});
  gin.waitSignal(ncclCoopThread(), ready(peer), call);
  gin.put(world, peer, output, block.to, input, block.from, block.bytes, ncclGin_SignalInc{arrived(comm.rank)});
  gin.waitSignal(ncclCoopThread(), arrived(peer), call);
}

template <class Word>
__device__ void copy_as(std::byte* to, const std::byte* from, size_t bytes) {
  const size_t threads = size_t{gridDim.x - 1} * blockDim.x;
  for (size_t i = size_t{blockIdx.x - 1} * blockDim.x + threadIdx.x; i < bytes / sizeof(Word); i += threads)
    reinterpret_cast<Word*>(to)[i] = reinterpret_cast<const Word*>(from)[i];
}

// The first block talks to the peers, with a thread for each. Any others copy.
__global__ void all_to_all(ncclDevComm comm, ncclWindow_t input, ncclWindow_t output, Blocks blocks) {
  if (blockIdx.x > 0) {
    const auto [from, to, bytes] = blocks.to[comm.rank];
    auto* target = static_cast<std::byte*>(ncclGetLocalPointer(output, to));
    const auto* source = static_cast<const std::byte*>(ncclGetLocalPointer(input, from));
    if ((from | to | bytes) % sizeof(uint4) == 0) return copy_as<uint4>(target, source, bytes);
    return copy_as<std::byte>(target, source, bytes);
  }
  const int peer = static_cast<int>(threadIdx.x);
  if (peer < comm.nRanks && (peer != comm.rank || gridDim.x == 1))
    exchange_with(peer, comm, input, output, blocks.to[peer]);
  __syncthreads();
  ncclGin(comm, 0).flush(ncclCoopCta());
}

class Window {
 public:
  Window(const Communicator& communicator, size_t bytes) : communicator_(communicator) {
    require(ncclMemAlloc(&memory_, bytes), "ncclMemAlloc");
    require(ncclCommWindowRegister(communicator.get(), memory_, bytes, &window_, NCCL_WIN_COLL_SYMMETRIC),
            "ncclCommWindowRegister");
    if (window_ == nullptr) throw std::runtime_error("NCCL has no symmetric memory on this machine");
  }
  ~Window() {
    if (std::uncaught_exceptions() > 0) return;
    ncclCommWindowDeregister(communicator_.get(), window_);
    ncclMemFree(memory_);
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  std::byte* memory() const { return static_cast<std::byte*>(memory_); }
  ncclWindow_t get() const { return window_; }

 private:
  const Communicator& communicator_;
  void* memory_ = nullptr;
  ncclWindow_t window_ = nullptr;
};

class KernelExchange final : public Exchange {
 public:
  KernelExchange(const Communicator& communicator, size_t bytes)
      : communicator_(communicator), input_(communicator, bytes), output_(communicator, bytes) {
    if (communicator.ranks() > kMostRanks) throw std::invalid_argument("the kernel takes at most 64 ranks");
#ifdef NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER
    ncclDevCommRequirements needs = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
#else
    ncclDevCommRequirements needs{};
#endif
    needs.ginForceEnable = true;
    needs.ginSignalCount = 2 * communicator.ranks();
    require(ncclDevCommCreate(communicator.get(), &needs, &comm_), "ncclDevCommCreate");
  }
  ~KernelExchange() override {
    if (std::uncaught_exceptions() == 0) ncclDevCommDestroy(communicator_.get(), &comm_);
  }

  std::byte* input() const override { return input_.memory(); }
  std::byte* output() const override { return output_.memory(); }

  void enqueue(std::span<const Block> blocks, bool put_to_self, cudaStream_t stream) const override {
    Blocks all{};
    std::copy(blocks.begin(), blocks.end(), all.to);
    const size_t copying = std::min(blocks[comm_.rank].bytes / (64 << 10) + 1, kMostCopyingBlocks);
    all_to_all<<<put_to_self ? 1 : 1 + copying, kThreads, 0, stream>>>(comm_, input_.get(), output_.get(), all);
    require(cudaGetLastError(), "launching the kernel");
  }

 private:
  const Communicator& communicator_;
  Window input_;
  Window output_;
  ncclDevComm comm_{};
};

}  // namespace

std::unique_ptr<Exchange> Exchange::make(const Communicator& communicator, size_t buffer_bytes) {
  return std::make_unique<KernelExchange>(communicator, buffer_bytes);
}

}  // namespace harness
