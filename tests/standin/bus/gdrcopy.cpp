// The calls of GDRCopy that libfabric makes, over the bus. The cxi provider needs them to do without CUDA calls.
// A mapping has the GPU's own addresses, so only these calls can use it.
#include <cerrno>

#include "standin/bus/bus.h"

namespace bus = braid::standin::bus;

/// One word, like GDRCopy's.
using Pinned = std::pair<std::shared_ptr<const bus::Window>, uint64_t>*;

#pragma GCC visibility push(default)
extern "C" {

void* gdr_open() {
  static char handle = 0;
  return &handle;
}

int gdr_close(void* /*handle*/) { return 0; }

int gdr_pin_buffer(void* /*handle*/, uint64_t address, size_t /*size*/, uint64_t /*token*/, uint32_t /*space*/,
                   Pinned* pinned) {
  const auto window = bus::Window::onto(address);
  if (!window) return EINVAL;
  *pinned = new std::pair(window, address);
  return 0;
}

int gdr_unpin_buffer(void* /*handle*/, Pinned pinned) {
  delete pinned;
  return 0;
}

int gdr_map(void* /*handle*/, Pinned pinned, uint64_t* mapping, size_t /*size*/) {
  *mapping = pinned->second;
  return 0;
}

int gdr_unmap(void* /*handle*/, Pinned /*pinned*/, uint64_t /*mapping*/, size_t /*size*/) { return 0; }

int gdr_copy_to_mapping(Pinned pinned, uint64_t to, const std::byte* from, size_t size) {
  if (!pinned->first->covers(to, size)) return EINVAL;
  bus::write(pinned->first->on_bus(to), {from, size});
  return 0;
}

int gdr_copy_from_mapping(Pinned pinned, std::byte* to, uint64_t from, size_t size) {
  if (!pinned->first->covers(from, size)) return EINVAL;
  bus::read(pinned->first->on_bus(from), {to, size});
  return 0;
}
}
#pragma GCC visibility pop
