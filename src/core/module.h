// How a back end is found and opened. Each is a library of its own, so that a missing dependency costs only that one.
#pragma once

#include <optional>

#include "base/clock.h"
#include "core/backend.h"

namespace braid {

struct BackendOptions {
  std::optional<Mover> mover;
  std::optional<bool> ipv4;  ///< Which kind of address to use; either, if empty.
  size_t workers = 0;        ///< For a back end that copies with the CPU.
  Duration worker_spin{};
};

class Backend {
 public:
  virtual ~Backend() = default;
  /// The library and provider in use, for logs.
  virtual std::string description() const = 0;
  virtual Mover mover() const = 0;
  virtual std::vector<Nic> nics() const = 0;
  /// `traffic_class` is NCCL's: an IP type-of-service byte, or -1.
  virtual std::unique_ptr<Port> open_port(const std::vector<Nic>& nics, int traffic_class) = 0;
};

/// What a back end's library exports, as `braid_module`.
struct Module {
  const char* version;
  /// Throws the reason if the back end cannot be used here.
  std::unique_ptr<Backend> (*open)(const BackendOptions& options);
};

}  // namespace braid
