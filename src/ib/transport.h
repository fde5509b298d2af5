#pragma once

#include "ib/flusher.h"
#include "ib/frame_ring.h"

namespace braid::ib {

class VerbsTransport final : public Transport {
 public:
  /// `nics` are those of the identity.
  VerbsTransport(const BackendOptions& options, bool mrc, std::vector<VerbsNic*> nics, const TransportOptions& opened);

  std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) override;
  std::unique_ptr<Region> register_memory(const Memory& memory) override;
  void poll(Arrivals& arrivals) override;
  void progress(Arrivals& arrivals) override;
  bool maintain() override;
  bool flush(size_t nic, const Region& region, const std::byte* byte, FlushMark& mark) override;

 private:
  /// A NIC that has had a path. A standby that never has costs a poll nothing.
  struct Used {
    NicResources resources;
    uint64_t failures;
    std::optional<Flusher> flusher;
  };

  Used* find(size_t nic);
  std::unique_ptr<Path> make_path(Path::Role role, Used& used, const VerbsNic::State& state, PathEvents& events);

  const BackendOptions& options_;
  bool mrc_;
  std::vector<VerbsNic*> nics_;
  size_t own_nics_;
  bool flushes_;
  int traffic_class_;
  /// The regions that each NIC lacks. While there is one the NIC counts as down, so that another is chosen.
  std::array<std::atomic<uint32_t>, kMaxNics> gaps_{};
  std::atomic<bool> standby_reported_ = false;
  ProgressLock& lock_;
  BackgroundTasks tasks_{options_.settings, lock_};
  FrameRings rings_;
  std::vector<std::unique_ptr<Used>> used_;
};

}  // namespace braid::ib
