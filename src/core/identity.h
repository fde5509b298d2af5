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
  uint32_t chunk_bytes = 0;  ///< The size into which it cuts what it sends.
  std::vector<Nic> nics;     ///< The device's own, then its standbys.
  size_t standbys = 0;
  /// The longest chunk whose length the fabric reports to the receiver. At most half of chunk_bytes, so that a first
  /// chunk of that length is a whole message.
  uint32_t measured_bytes = 0;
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
  bool measures(size_t length) const { return length > 0 && length <= measured_bytes; }
  std::string name() const { return host + "/" + device; }
  Cut cut(size_t size) const { return {size, mover == Mover::write ? chunk_bytes : kMaxMessageBytes}; }
};

}  // namespace braid
