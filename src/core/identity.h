#pragma once

#include <string>
#include <vector>

#include "core/backend.h"
#include "core/protocols.h"
#include "core/transfer/ledger.h"

namespace braid {

/// The part of a context's id that all contexts of its process share.
constexpr uint32_t process_of(uint64_t context) { return static_cast<uint32_t>(context >> 32); }

/// What a context tells each peer about itself.
struct Identity {
  /// Random, and the secret that a control link must know. The contexts of a process share its upper half, so two
  /// processes always agree on which of them leads.
  uint64_t id = 0;
  std::string host;
  std::string device;
  std::string backend;
  Mover mover = Mover::write;
  uint32_t chunk_bytes = 0;  ///< The size of its finest cut. See also Config::stripe_bytes.
  std::vector<Nic> nics;     ///< The device's own, then its standbys.
  size_t standbys = 0;
  bool measures_writes = false;         ///< Its fabric tells the length of each chunk that is written to it.
  bool gpu_memory = false;              ///< Its buffers may be out of the CPU's reach.
  std::vector<Nic> interfaces;          ///< For control links, where the NICs cannot carry them.
  Protocols protocols = kAllProtocols;  ///< Those that NCCL may choose in this process.
  std::string rules;                    ///< A digest of the tuner's rules. Empty if there are none.
  // Only counters and traces use these.
  int32_t pid = 0;
  int32_t rank = -1;   ///< As the launcher numbers the job's processes, if it does.
  uint32_t alias = 0;  ///< Random, and no secret.

  /// The NICs on which it accepts control links. Only the first own_control_nics() are sure to lead to this host.
  const std::vector<Nic>& control_nics() const { return interfaces.empty() ? nics : interfaces; }
  size_t own_control_nics() const { return interfaces.empty() ? own_nics().size() : 1; }
  std::span<const Nic> own_nics() const { return std::span(nics).first(nics.size() - standbys); }
  std::string name() const { return host + "/" + device; }
  /// The most chunks into which it cuts a message of this size.
  size_t most_chunks(size_t size) const { return mover == Mover::write ? Cut(size, chunk_bytes).count() : 1; }
};

}  // namespace braid
