#include <stdexcept>

#include "harness/exchange.h"

namespace harness {

std::unique_ptr<Exchange> Exchange::make(const Communicator& /*communicator*/, size_t /*buffer_bytes*/) {
  throw std::runtime_error("built without kernels, which need nvcc and NCCL 2.28.7 or later");
}

}  // namespace harness
