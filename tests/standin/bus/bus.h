// How an emulated NIC reaches the memory of a real GPU. The program gpu-bus maps what the ranks register, and runs a
// kernel that copies on order. So a transfer makes no CUDA call, and cannot be held up by a rank's own kernels or by
// its cudaFree. The program prints the value for STANDIN_BUS, and ends with its input. It needs MPS, and Linux 5.6.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "standin/bus/lane.h"

namespace braid::standin::bus {

/// Keeps one allocation of GPU memory on the bus.
class Window {
 public:
  /// Null for host memory, and without STANDIN_BUS. Ends the process if the allocation cannot be mapped.
  static std::shared_ptr<const Window> onto(uint64_t address);

  Window(uint64_t start, uint64_t size);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// A registration may be rounded up to a page.
  bool covers(uint64_t address, uint64_t length) const;
  /// Every process can use the result.
  uint64_t on_bus(uint64_t address) const { return mapped_ + (address - start_); }

 private:
  uint64_t start_;
  uint64_t size_;
  uint64_t mapped_;
};

/// Makes one copy at a time, of at most kLargestCopy bytes. A lane that is destroyed must be done.
class Lane {
 public:
  /// Nothing if all are taken.
  static std::optional<Lane> take();

  /// Room in host memory for a copy to or from this address, and that room's own address on the bus.
  std::byte* bounce(uint64_t other) const;
  uint64_t bounce_on_bus(uint64_t other) const;

  void start(uint64_t to, uint64_t from, size_t length) const;
  bool done() const;

 private:
  struct Release {
    void operator()(LaneState* state) const;
  };

  explicit Lane(LaneState* state) : state_(state) {}

  std::unique_ptr<LaneState, Release> state_;
};

// These take addresses on the bus, and wait.
void read(uint64_t from, std::span<std::byte> into);
void write(uint64_t to, std::span<const std::byte> from);
void copy(uint64_t to, uint64_t from, size_t length);

}  // namespace braid::standin::bus
