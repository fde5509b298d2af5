// What a test can do to the emulated NICs. It finds the functions with dlsym, as the library is preloaded.
#pragma once

#include <cstddef>
#include <cstdint>

namespace braid::efa_device {

enum class Health : uint8_t {
  up,
  dead,  ///< It carries nothing, and work that needs it fails after a while.
  hung,  ///< It carries nothing, and work that needs it never ends.
  deaf,  ///< It hangs, and fails the command to destroy a queue pair too.
};

/// For every process on the device. The NIC first carries `after` more packets, and the last one's answer is lost.
using SetHealth = void(uint32_t nic, Health health, uint32_t after);
constexpr const char* kSetHealth = "efa_device_set_health";

/// How many of this process's writes the network holds, although their sender has given them up. Each goes on to its
/// target once both NICs are up.
using LateWrites = size_t();
constexpr const char* kLateWrites = "efa_device_late_writes";

/// Has `call` made whenever this process is about to destroy a queue pair, which takes a real NIC some time.
using BeforeDestroy = void(void (*call)(uint32_t nic));
constexpr const char* kBeforeDestroy = "efa_device_before_destroy";

}  // namespace braid::efa_device
