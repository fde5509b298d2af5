#pragma once

#include <memory>
#include <thread>

#include "ofi/endpoint.h"

namespace braid::ofi::efa {

/// Closes one NIC's endpoints on a thread of its own.
///
/// The provider closes an endpoint only once the NIC has ended its last packets, which a hung NIC never does. Meanwhile
/// it holds the lock of the domain, so no other endpoint there may be called.
class Closer {
 public:
  /// `nic` owns the domain, and is kept for as long as any endpoint that was handed over is open.
  explicit Closer(std::shared_ptr<void> nic);
  Closer(const Closer&) = delete;
  Closer& operator=(const Closer&) = delete;
  /// A close that is under way goes on.
  ~Closer();

  /// Without a thread or memory to be had, this does the closing itself.
  void close(Endpoint::Handles endpoint) noexcept;

  bool busy() const;
  /// Waits until `patience` has passed since it became busy. Returns whether all is closed.
  bool wait(Duration patience);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
  Time busy_since_{};
};

}  // namespace braid::ofi::efa
