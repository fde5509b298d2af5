// The memory that gpu-bus shares with the emulated NICs.
#pragma once

#include "standin/bus/lane.h"
#include "standin/shared_memory.h"

namespace braid::standin::bus {

/// As CUDA's CUipcMemHandle.
struct IpcHandle {
  std::array<char, 64> bytes;
};

struct Request {
  enum Kind : uint8_t {
    map_descriptor,  ///< Memory of cuMemCreate, which `process` has exported as `descriptor`.
    map_handle,      ///< Memory of cudaMalloc.
    unmap,
  };

  Kind kind;
  pid_t process;
  int descriptor;
  IpcHandle handle;
  uint64_t size;
  uint64_t address;  ///< On the bus. A request to map gets it as its answer, or 0.
};

struct Shared {
  Lanes lanes;
  uint64_t lanes_address;  ///< On the bus.
  std::array<std::atomic<bool>, kLanes> taken;

  pid_t server;
  pid_t launcher;
  SharedMutex mutex;  ///< Of the request.
  Request request;
  std::atomic<bool> asked;
};

}  // namespace braid::standin::bus
