#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "core/backend.h"
#include "core/protocols.h"
#include "core/transfer/ledger.h"

namespace braid {

/// What a context tells each peer about itself.
struct Identity {
  uint64_t id = 0;  ///< Random. It is also the secret that the control link asks for.
  std::string host;
  std::string device;
  std::string backend;
  Mover mover = Mover::write;
  uint32_t chunk_bytes = 0;  ///< How it cuts what it sends.
  std::vector<Nic> nics;     ///< The device's own, then its standbys.
  size_t standbys = 0;
  /// The longest chunk whose length its receiver is told by the fabric. At most half of chunk_bytes, so that a first
  /// chunk of that length is a whole message.
  uint32_t measured_bytes = 0;
  bool gpu_memory = false;              ///< Its buffers may be out of the CPU's reach.
  std::vector<Nic> interfaces;          ///< For control links, where the NICs cannot carry them.
  Protocols protocols = kAllProtocols;  ///< Those that NCCL may choose in this process.
  std::string rules;                    ///< Stands for the tuner's rules. Empty if there are none.
  // Only for those who watch.
  int32_t pid = 0;
  int32_t rank = -1;   ///< As the launcher numbers the job's processes, if it does.
  uint32_t alias = 0;  ///< Random, and no secret.

  /// Where it takes control links. The first own_control_nics() are sure to lead to it.
  const std::vector<Nic>& control_nics() const { return interfaces.empty() ? nics : interfaces; }
  size_t own_control_nics() const { return interfaces.empty() ? own_nics().size() : 1; }
  std::span<const Nic> own_nics() const { return std::span(nics).first(nics.size() - standbys); }
  bool measures(size_t length) const { return length > 0 && length <= measured_bytes; }
  std::string name() const { return host + "/" + device; }
  Cut cut(size_t size) const { return {size, mover == Mover::write ? chunk_bytes : kMaxMessageBytes}; }
};

/// What a context decides alone.
struct Config {
  size_t paths_per_pair = 1;
  size_t eager_bytes = kMaxEagerBytes;
  size_t frame_bytes = kMaxFrameBytes;
  /// How long notes may wait for company: about what posting a frame costs, so that it at most doubles their delay.
  Duration gather_time = std::chrono::microseconds(4);
  bool reroutes = false;  ///< Whether Path::steer has an effect.
  /// If not, a chunk may land after its path is closed. Silence is then waited out, and a lost chunk is final.
  bool fences = true;
  /// Whether a chunk that a fence could not stop may land even after its region is gone.
  bool writes_outlive_regions = false;
  /// How many completions the granted buffers may bring, where a queue has no room for more. 0 if any number may.
  size_t immediates = 0;
  size_t note_ring_bytes = 1 << 20;
  size_t unexpected_blocks = 256;
  size_t path_queue_bytes = 4 << 20;
  Duration path_timeout = std::chrono::seconds(1);
  Duration peer_timeout{};
  /// After a peer says that it has closed, or dies, what it sent before gets this long to land.
  Duration drain_time = std::chrono::milliseconds(300);
  /// Where every counter starts, on both ends. Only tests change it.
  Sequence first_sequence = 0;

  /// The silence after which a rail is probed, or the control link dialled again.
  Duration ask_after() const { return path_timeout / 4; }
};

}  // namespace braid
