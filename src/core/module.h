// How a back end is found and opened. Each is a library of its own, so that a missing dependency costs only that one.
#pragma once

#include <optional>

#include "base/log.h"
#include "base/progress_lock.h"
#include "base/settings.h"
#include "core/config.h"
#include "core/identity.h"
#include "core/stream_acceptor.h"

namespace braid {

struct BackendOptions {
  Settings settings;
  std::string host;
  size_t cpus = 1;  ///< That this process can use.
  log::Sink log = nullptr;
  std::vector<Nic> interfaces;  ///< Those of the host that are up, with a link or without.
  std::string_view name;        ///< Of the back end, as a module may hold several.

  /// A Config with the values that are the same on every back end.
  Config config() const {
    constexpr size_t kWidePeers = 16;
    return {.wide_peers = settings.paths ? SIZE_MAX : kWidePeers,
            .path_timeout = Duration(*settings.path_timeout_ns),
            .peer_timeout = Duration(*settings.peer_timeout_ns)};
  }
};

/// Config::stripe_bytes where the NIC moves the bytes. A longer chunk would save nothing, and hold up other
/// connections.
inline size_t stripe_bytes(const Settings& settings) { return settings.chunk_bytes ? 0 : 4 << 20; }

/// What NCCL's own sockets assume where the kernel gives no speed.
constexpr int kUnknownMegabits = 10000;

/// What NCCL is told of a NIC or a device.
struct NicFacts {
  std::string pci_path;  ///< Empty for a virtual NIC.
  int megabits = 0;
  uint64_t guid = 0;
  int port = 0;
  float latency_us = 0;  ///< NCCL adds it to the latency that it assumes of InfiniBand.
  bool peer_memory = false;
  bool dmabuf = false;
  bool direct = false;  ///< It has a link of its own to a GPU, by which writes always need a flush.

  bool reaches_gpu() const { return peer_memory || dmabuf; }
};

/// How a device is driven. See Identity for the sizes.
struct Plan {
  Config config;
  uint32_t chunk_bytes = 0;
  bool measures_writes = false;
  /// How many contexts of a process may each have a transport, where NICs have few endpoints. The rest share one.
  size_t most_transports = SIZE_MAX;
};

struct Export {
  std::string name;
  std::string value;
  bool by_braid = false;
};

/// Sets the variable unless it is set, and returns what is then in force.
inline Export export_one(const char* name, const char* value) {
  const bool by_braid = export_default(name, value);
  return {name, std::string(variable(name)), by_braid};
}

/// What a transport is opened with. The lock and the acceptor outlive it.
struct TransportOptions {
  const Identity& identity;
  int traffic_class;  ///< NCCL's: an IP type-of-service byte or a service level, or -1.
  ProgressLock& lock;
  StreamAcceptor& acceptor;
};

class Backend {
 public:
  virtual ~Backend() = default;
  /// The library and provider in use, for logs.
  virtual std::string description() const = 0;
  virtual Mover mover() const = 0;
  /// The protocols of NCCL that are known to be safe on this fabric.
  virtual Protocols protocols() const { return kAllProtocols; }
  /// What the operator should know if this back end is the one in use.
  virtual std::vector<std::string> warnings() const { return {}; }
  /// The variables of other libraries that it has set, or would have had the user not.
  virtual std::vector<Export> exports() const { return {}; }
  virtual size_t workers() const { return 0; }
  virtual std::vector<Nic> nics() const = 0;
  /// Those that lack only a link.
  virtual std::vector<Nic> unplugged_nics() const { return {}; }
  /// The devices that the machine's topology suggests, if the back end can tell.
  virtual std::vector<std::vector<Nic>> groups() const { return {}; }
  /// Nothing for a network interface, whose facts are the kernel's.
  virtual std::optional<NicFacts> facts(const Nic& /*nic*/) const { return {}; }
  virtual Plan plan(const std::vector<Nic>& device) const = 0;
  virtual std::unique_ptr<Transport> open_transport(const TransportOptions& options) = 0;
};

/// What a back end's library exports, as `braid_module`.
struct Module {
  const char* version;
  /// Throws the reason if the back end cannot be used here: with Fault::usage if a setting is to blame.
  std::unique_ptr<Backend> (*open)(const BackendOptions& options);
};

}  // namespace braid
