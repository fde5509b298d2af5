// A host whose NICs are those of the emulated EFA device. The program runs under `with-device`.
#pragma once

#include <array>

#include "cli/driver/children.h"
#include "functional/harness/link.h"
#include "standin/efa/control.h"
#include "suite.h"

namespace braid::test {

using efa_device::Health;

inline constexpr std::array kTaggedGenerations{"none", "read"};
/// Ordering within 128 bytes changes nothing that is tested here.
inline constexpr std::array kWritingGenerations{"write", "unsolicited"};
inline constexpr std::array kGenerations{"none", "read", "write", "unsolicited"};

/// Of host memory, the provider has the NIC read a message of 1 MiB or more, if it can.
constexpr size_t kReadBytes = 3 << 20;

template <class Function>
Function* device_control(const char* name) {
  auto* function = reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
  ck_assert_msg(function != nullptr, "run this through tests/functional/efa/failures.sh");
  return function;
}

inline void set_health(uint32_t nic, Health health, uint32_t after = 0) {
  device_control<efa_device::SetHealth>(efa_device::kSetHealth)(nic, health, after);
}

/// Gives the ranks that start afterwards four healthy NICs. By default a busy machine cannot cause a failover.
inline void use_device(const char* generation, Variables variables = {}) {
  variables.insert({{"EFA_DEVICE_GENERATION", generation},
                    {"EFA_DEVICE_NICS", "4"},
                    {"EFA_DEVICE_PATIENCE", "1000"},
                    {"BRAID_PATH_TIMEOUT", "10s"}});
  export_all(variables);
  for (uint32_t nic = 0; nic < 4; ++nic) set_health(nic, Health::up);
}

}  // namespace braid::test
