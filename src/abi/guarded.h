#pragma once

#include "base/error.h"
#include "base/log.h"

namespace braid::abi {

inline int report(int result, const char* message) noexcept {
  try {
    if (*message != '\0') log::write(log::Level::warning, message);
  } catch (const std::bad_alloc&) {
    return BRAID_NCCL_SYSTEM_ERROR;
  }
  return result;
}

/// The one place where errors cross the ABI.
template <class Body>
int guarded(Body body) noexcept {
  try {
    body();
    return BRAID_NCCL_SUCCESS;
  } catch (const Error& error) {
    return report(static_cast<int>(error.fault()), error.what());
  } catch (const std::exception& error) {
    return report(BRAID_NCCL_SYSTEM_ERROR, error.what());
  }
}

}  // namespace braid::abi
