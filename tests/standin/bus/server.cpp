// gpu-bus, which bus.h describes.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <poll.h>
#include <sys/syscall.h>

#include <bit>
#include <cstring>
#include <iostream>
#include <map>
#include <stdexcept>

#include "base/descriptor.h"
#include "standin/bus/shared.h"

// The driver's library may be missing where this is built.
#define DRIVER(name, ...) require(driver<decltype(name)>(#name)(__VA_ARGS__), #name)

namespace braid::standin::bus {
namespace {

void require(int error, const std::string& call) {
  if (error != 0) throw std::runtime_error(call + " failed with " + std::to_string(error));
}

template <class Function>
Function* driver(const char* name) {
  void* function = nullptr;
  require(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault, nullptr), name);
  return reinterpret_cast<Function*>(function);
}

class Server {
 public:
  explicit Server(Shared& shared) : shared_(shared) {
    shared.server = ::getpid();
    shared.launcher = ::getppid();
    shared.mutex.initialise();
    require(cudaHostRegister(&shared, sizeof shared, cudaHostRegisterMapped), "cudaHostRegister");
    require(cudaHostGetDevicePointer(reinterpret_cast<void**>(&lanes_), &shared, 0), "cudaHostGetDevicePointer");
    shared.lanes_address = reinterpret_cast<uintptr_t>(lanes_);
    resume();
  }

  void run() {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    for (const timespec period{0, 100'000}; ::ppoll(&input, 1, &period, nullptr) == 0;) {
      if (!shared_.asked) continue;
      // Mapping and unmapping may wait for this process's kernels.
      pause();
      shared_.request.address = answer(shared_.request);
      resume();
      shared_.asked = false;
    }
    pause();
  }

 private:
  void pause() {
    std::atomic_ref(shared_.lanes.stopping) = 1;
    require(cudaDeviceSynchronize(), "the kernel");
  }

  void resume() {
    std::atomic_ref(shared_.lanes.stopping) = 0;
    launch_kernel(lanes_);
    require(cudaGetLastError(), "the launch");
  }

  uint64_t answer(const Request& request) {
    try {
      if (request.kind == Request::map_descriptor) return map_descriptor(request);
      if (request.kind == Request::map_handle) return map_handle(request);
      unmap(request.address);
    } catch (const std::runtime_error& error) {
      std::cerr << "gpu-bus: " << error.what() << '\n';
      cudaGetLastError();
    }
    return 0;
  }

  uint64_t map_descriptor(const Request& request) {
    const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, request.process, 0)));
    const Descriptor memory(static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), request.descriptor, 0)));
    require(memory.get() < 0 ? errno : 0, "pidfd_getfd");
    CUmemGenericAllocationHandle allocation{};
    CUdeviceptr address = 0;
    CUmemAccessDesc access{.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    DRIVER(cuMemImportFromShareableHandle, &allocation, reinterpret_cast<void*>(intptr_t{memory.get()}),
           CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    DRIVER(cuMemAddressReserve, &address, request.size, 0, 0, 0);
    DRIVER(cuMemMap, address, request.size, 0, allocation, 0);
    DRIVER(cuMemSetAccess, address, request.size, &access, 1);
    DRIVER(cuMemRelease, allocation);
    reserved_[address] = request.size;
    return address;
  }

  static uint64_t map_handle(const Request& request) {
    void* address = nullptr;
    const auto handle = std::bit_cast<cudaIpcMemHandle_t>(request.handle);
    require(cudaIpcOpenMemHandle(&address, handle, cudaIpcMemLazyEnablePeerAccess), "cudaIpcOpenMemHandle");
    return reinterpret_cast<uintptr_t>(address);
  }

  void unmap(uint64_t address) {
    const auto range = reserved_.extract(address);
    if (range.empty()) return require(cudaIpcCloseMemHandle(reinterpret_cast<void*>(address)), "cudaIpcCloseMemHandle");
    DRIVER(cuMemUnmap, address, range.mapped());
    DRIVER(cuMemAddressFree, address, range.mapped());
  }

  Shared& shared_;
  Lanes* lanes_ = nullptr;
  std::map<uint64_t, size_t> reserved_;
};

}  // namespace
}  // namespace braid::standin::bus

int main() try {
  using namespace braid::standin;
  // A client of MPS that dies while its kernel runs can hang the others. The end of the input follows an interrupt.
  std::signal(SIGINT, SIG_IGN);
  const std::string path = make_memory_file();
  auto* shared = map_sparse<bus::Shared>(path);
  if (shared == nullptr) throw std::runtime_error("cannot map " + path + ": " + std::strerror(errno));
  bus::Server server(*shared);
  std::cout << path << '\n' << std::flush;
  server.run();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "gpu-bus: " << error.what() << '\n';
  return 1;
}
