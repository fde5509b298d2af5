// The copies of a NIC. A range whose key is that of GPU memory is reached over the bus.
#pragma once

#include <vector>

#include "standin/efa/hardware.h"

namespace braid::efa_device {

/// Adds the bytes of a range of this process.
void append(const ibv_sge& source, std::vector<std::byte>& bytes);

// These return false if the other process is gone.
bool scatter(std::span<std::byte> bytes, pid_t process, std::span<const ibv_sge> sinks);
bool copy(const ibv_sge& local, pid_t process, const ibv_sge& remote, bool reads);

}  // namespace braid::efa_device
