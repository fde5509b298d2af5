#pragma once

#include "rdm/path.h"

namespace braid::rdm {

/// Either end of a path for chunks, under either mover.
///
/// A tag holds the receiving path's name, so once its receives are cancelled or complete, nothing sent to it can reach
/// memory. That is the fence. Writes have none.
class ChunkPath final : public RdmPath {
 public:
  ChunkPath(RdmPort& port, Site& site, size_t nic, Endpoint& on, PathEvents& events)
      : RdmPath(port, site, on, events), nic_(nic) {}
  ~ChunkPath() override { ChunkPath::fence(); }

  bool send_chunk(const Chunk& chunk) override;
  bool receive_chunk(const Chunk& chunk) override;
  bool wind_down() override;
  void fence() override;
  /// A send completes once the peer's NIC has all of it, which may die before its receive is reported.
  bool doubtful() const override { return true; }

 private:
  struct Buffer {
    iovec bytes;
    void* descriptor;
  };

  Buffer buffer_of(const Chunk& chunk) const;

  size_t nic_;
};

}  // namespace braid::rdm
