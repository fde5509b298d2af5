#include "standin/cxi/model.h"

#include <algorithm>
#include <cstdio>

#include "standin/environment.h"

namespace braid::standin::cxi {
namespace {

size_t number(const char* name, size_t otherwise) {
  const std::string text = variable(name);
  return text.empty() ? otherwise : std::strtoul(text.c_str(), nullptr, 0);
}

}  // namespace

const Model& model() {
  static const auto* const only = new Model{.folder = variable("CXI_DEVICE_FOLDER"),
                                            .nics = std::min<size_t>(number("CXI_DEVICE_NICS", 2), kMostNics),
                                            .no_vni = variable("CXI_DEVICE_NO_VNI"),
                                            .endpoints = number("CXI_DEVICE_ENDPOINTS", 511),
                                            .entries = number("CXI_DEVICE_ENTRIES", 16384),
                                            .pinned_bytes = number("CXI_DEVICE_PINNED", UINT32_MAX) << 20,
                                            .contiguous_bytes = number("CXI_DEVICE_CONTIGUOUS", 4096) << 10,
                                            .patience = std::chrono::milliseconds(number("CXI_DEVICE_PATIENCE", 1000)),
                                            .busy_period = std::chrono::microseconds(number("CXI_DEVICE_PERIOD", 20))};
  return *only;
}

void breach(const char* what) {
  std::fprintf(stderr, "emulated Cassini: BREACH: %s\n", what);
  std::abort();
}

}  // namespace braid::standin::cxi
