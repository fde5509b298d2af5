#pragma once

#include "core/module.h"
#include "tcp/regions.h"
#include "tcp/stream.h"
#include "tcp/workers.h"

namespace braid::tcp {

/// Frames run on the transport's own reactor, on the caller's thread. Chunks run on the workers', if there are any.
class TcpTransport final : public Transport {
 public:
  TcpTransport(const TransportOptions& options, std::vector<Route> routes, Regions& regions,
               std::shared_ptr<Workers> workers);

  std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) override;
  std::unique_ptr<Region> register_memory(const Memory& memory) override;
  void poll(Arrivals& arrivals) override;
  void progress(Arrivals& arrivals) override;
  bool maintain() override;

 private:
  Reactor& reactor_for(Path::Role role, size_t index);
  bool stand_in(bool polls);

  Mover mover_;
  std::vector<Route> routes_;
  Regions& regions_;
  std::shared_ptr<Workers> workers_;
  std::array<size_t, 2> first_workers_{};  ///< Of the newest set of sending paths, and of receiving ones.
  size_t polls_ = 0;                       ///< Since the control thread's last visit.
  size_t quiet_polls_ = 0;                 ///< Since the caller last did the workers' job.
  Shared shared_;
  Reactor reactor_{Reactor::Driver::transport};
  std::unique_ptr<std::byte[]> frame_buffer_;
};

}  // namespace braid::tcp
