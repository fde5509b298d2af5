#pragma once

#include "base/error.h"
#include "base/log.h"

namespace braid::abi {

/// The one place where errors cross the ABI.
template <class Body>
int guarded(Body body) noexcept {
  try {
    body();
    return BRAID_NCCL_SUCCESS;
  } catch (const Error& error) {
    log::write(error);
    return static_cast<int>(error.fault());
  } catch (const std::exception& error) {
    log::write(error);
    return BRAID_NCCL_SYSTEM_ERROR;
  }
}

}  // namespace braid::abi
