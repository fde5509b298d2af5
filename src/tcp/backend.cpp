// The libfabric module: its entry point, and the TCP back end.
#include <algorithm>

#include "core/module.h"
#include "ofi/fatal_settings.h"
#include "tcp/port.h"

namespace braid::ofi {
namespace {

/// Two CPUs are left for the application and NCCL's progress thread, and half the rest for other ranks.
size_t worker_count(const BackendOptions& options) {
  constexpr size_t kMostWorkers = 6;
  return options.settings.workers.value_or(std::min((std::max<size_t>(options.cpus, 2) - 2) / 2, kMostWorkers));
}

class TcpBackend final : public Backend {
 public:
  explicit TcpBackend(const BackendOptions& options)
      : options_(options), interfaces_(discover_tcp(wants_ipv4(options.settings.socket_family), options.last_resort)) {}

  std::string description() const override {
    return formatted("libfabric {}.{}, provider {}", FI_MAJOR(fi_version()), FI_MINOR(fi_version()),
                     interfaces_.front().info->fabric_attr->prov_name);
  }

  Mover mover() const override { return options_.settings.mover == "tagged" ? Mover::tagged : Mover::write; }
  size_t workers() const override { return worker_count(options_); }

  std::vector<Nic> nics() const override {
    std::vector<Nic> nics;
    nics.reserve(interfaces_.size());
    for (const Interface& interface : interfaces_) nics.push_back(interface.nic);
    return nics;
  }

  Plan plan(const std::vector<Nic>& device) const override {
    const Settings& settings = options_.settings;
    const bool joined = device.size() > 1;
    Config config = options_.config();
    config.paths_per_pair = settings.paths.value_or(std::max<size_t>(workers(), 2));
    // Eager messages all travel by one NIC and one thread.
    config.eager_bytes = settings.eager_bytes.value_or(joined || workers() > 1 ? 16 << 10 : kMaxEagerBytes);
    // Large chunks cost the least, but small ones can be spread over workers and NICs.
    return {config,
            static_cast<uint32_t>(settings.chunk_bytes.value_or(workers() > 0 || joined ? 256 << 10 : 1 << 20))};
  }

  std::unique_ptr<Transport> open_transport(const Identity& identity, int traffic_class) override {
    const std::vector<Nic>& nics = identity.nics;
    std::vector<const Interface*> chosen;
    chosen.reserve(nics.size());
    for (const Nic& nic : nics)
      chosen.push_back(&*std::ranges::find_if(interfaces_, [&](const Interface& i) { return i.nic.name == nic.name; }));
    return std::make_unique<OfiPort>(chosen, mover(), traffic_class, pool());
  }

 private:
  /// The workers live as long as some port does.
  std::shared_ptr<Workers> pool() {
    const std::lock_guard lock(mutex_);
    auto shared = workers_.lock();
    if (shared) return shared;
    workers_ = shared = std::make_shared<Workers>();
    while (shared->size() < workers()) shared->emplace_back(Duration(*options_.settings.worker_spin_ns));
    return shared;
  }

  BackendOptions options_;
  std::vector<Interface> interfaces_;
  std::mutex mutex_;
  std::weak_ptr<Workers> workers_;
};

std::unique_ptr<Backend> open(const BackendOptions& options) {
  log::set_sink(options.log);
  drop_fatal_settings();
  return std::make_unique<TcpBackend>(options);
}

}  // namespace
}  // namespace braid::ofi

extern "C" [[gnu::visibility("default")]] const braid::Module braid_module{PACKAGE_VERSION, braid::ofi::open};
