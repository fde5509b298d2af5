// The TCP back end, on the kernel's sockets.
#include <algorithm>
#include <map>

#include "tcp/transport.h"

namespace braid::tcp {
namespace {

/// Clouds cap a flow at 5 or 10 Gbit/s, on links of 100 or more.
constexpr size_t kMostStreams = 16;

/// Those that find no free core stand down.
size_t worker_count(const BackendOptions& options) {
  constexpr size_t kMostWorkers = 6;
  return options.settings.workers.value_or(std::min(Workers::most_on(options.cpus), kMostWorkers));
}

std::vector<Nic> usable_nics(const BackendOptions& options) {
  std::vector<Nic> nics = options.interfaces;
  if (std::ranges::all_of(nics, &Nic::unplugged))
    throw Error(Fault::system, "there is no network interface for TCP; bring one up, or check NCCL_SOCKET_FAMILY");
  // FI_TCP_IFACE is libfabric's setting, and libfabric ignores a name that matches nothing.
  const std::string& named = options.settings.tcp_interface;
  const auto is_named = [&](const Nic& nic) { return nic.name == named && !nic.unplugged && !is_link_local(nic.ip); };
  if (options.settings.nics.empty() && std::ranges::any_of(nics, is_named))
    std::erase_if(nics, [&](const Nic& nic) { return nic.name != named; });
  std::ranges::sort(nics, {}, &Nic::name);
  return nics;
}

class TcpBackend final : public Backend {
 public:
  explicit TcpBackend(const BackendOptions& options) : options_(options), nics_(usable_nics(options)) {
    const std::vector<InterfaceAddress> addresses = interface_addresses();
    for (const Nic& nic : nics_) bindings_.try_emplace(nic.name, nic, addresses);
  }

  std::string description() const override { return "kernel sockets"; }
  Mover mover() const override { return options_.settings.mover == "tagged" ? Mover::tagged : Mover::write; }
  size_t workers() const override { return worker_count(options_); }
  std::vector<Nic> nics() const override { return select(false); }
  std::vector<Nic> unplugged_nics() const override { return select(true); }

  Plan plan(const std::vector<Nic>& device) const override {
    const Settings& settings = options_.settings;
    const bool joined = device.size() > 1;
    Config config = options_.config();
    config.first_paths = settings.paths.value_or(std::max<size_t>(workers(), 2));
    // With the tagged mover the receiver picks the path, and it cannot measure what more would gain.
    config.paths_per_pair = settings.paths || mover() == Mover::tagged ? config.first_paths : kMostStreams;
    // Eager messages all travel by one NIC and one thread. Large chunks cost the least, but small ones can be spread.
    const auto eager = [&](bool spread) { return settings.eager_bytes.value_or(spread ? 16 << 10 : kMaxEagerBytes); };
    const auto chunk = [&](bool spread) { return settings.chunk_bytes.value_or(spread ? 256 << 10 : 1 << 20); };
    config.eager_bytes = eager(joined || workers() > 1);
    config.serial = {eager(joined), chunk(joined), settings.paths.value_or(2)};
    return {config, static_cast<uint32_t>(chunk(joined || workers() > 0)), true};
  }

  std::unique_ptr<Transport> open_transport(const TransportOptions& options) override {
    std::vector<Route> routes;
    routes.reserve(options.identity.nics.size());
    for (const Nic& nic : options.identity.nics) {
      NicBinding& binding = bindings_.at(nic.name);
      routes.push_back({options.acceptor.address_on(nic.own_address()), options.traffic_class, binding});
      if (binding.needed()) options.acceptor.answer_by(nic.ip, binding.interface());
    }
    return std::make_unique<TcpTransport>(options, std::move(routes), regions_, pool());
  }

 private:
  std::vector<Nic> select(bool unplugged) const {
    std::vector<Nic> some = nics_;
    std::erase_if(some, [&](const Nic& nic) { return nic.unplugged != unplugged; });
    return some;
  }

  /// The workers live as long as some transport does.
  std::shared_ptr<Workers> pool() {
    const std::lock_guard lock(mutex_);
    auto shared = workers_.lock();
    if (shared) return shared;
    const Settings& settings = options_.settings;
    workers_ = shared = std::make_shared<Workers>(workers(), Duration(*settings.worker_spin_ns),
                                                  settings.workers ? nullptr : Workers::thread_cpu_time);
    return shared;
  }

  BackendOptions options_;
  std::vector<Nic> nics_;
  std::map<std::string, NicBinding> bindings_;
  Regions regions_;
  std::mutex mutex_;
  std::weak_ptr<Workers> workers_;
};

std::unique_ptr<Backend> open(const BackendOptions& options) {
  log::set_sink(options.log);
  return std::make_unique<TcpBackend>(options);
}

}  // namespace
}  // namespace braid::tcp

extern "C" [[gnu::visibility("default")]] const braid::Module braid_module{PACKAGE_VERSION, braid::tcp::open};
