// The memory that the NICs of this process may touch. A NIC's address for a byte is the process's own.
#pragma once

#include <span>
#include <vector>

#include "standin/bus/bus.h"
#include "standin/cxi/cassini.h"

namespace braid::standin::cxi {

class Memory {
 public:
  /// Returns 0, or minus an errno.
  int map(uint32_t nic, void* start, size_t length, cxi_md** out);
  void unmap(cxi_md* mapping);

  /// These two fail if the NIC has no mapping of the range.
  bool read(uint32_t nic, uint64_t address, std::span<std::byte> into) const;
  bool write(uint32_t nic, uint64_t address, std::span<const std::byte> from) const;

 private:
  struct Mapping : cxi_md {
    uint32_t nic;
    std::shared_ptr<const bus::Window> window;  ///< Only for the memory of a GPU.
  };

  const Mapping* find(uint32_t nic, uint64_t address, size_t length) const;

  std::vector<Mapping*> mappings_;
  size_t pinned_ = 0;
};

}  // namespace braid::standin::cxi
