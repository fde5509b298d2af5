// What a test can do to the emulated NICs. It finds the function with dlsym, as the library is preloaded.
#pragma once

#include <cstdint>

namespace braid::efa_device {

enum class Health : uint8_t {
  up,
  dead,  ///< It carries nothing, and work that needs it fails after a while.
  hung,  ///< It carries nothing, and work that needs it never ends.
};

/// For every process on the device. The NIC first carries `after` more packets, and the last one's answer is lost.
using SetHealth = void(uint32_t nic, Health health, uint32_t after);
constexpr const char* kSetHealth = "efa_device_set_health";

}  // namespace braid::efa_device
