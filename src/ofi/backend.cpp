// The libfabric module: its entry point, and the TCP back end.
#include <algorithm>

#include "core/module.h"
#include "ofi/port.h"

namespace braid::ofi {
namespace {

class TcpBackend final : public Backend {
 public:
  explicit TcpBackend(const BackendOptions& options) : options_(options), interfaces_(discover_tcp(options.ipv4)) {}

  std::string description() const override {
    return formatted("libfabric {}.{}, provider {}", FI_MAJOR(fi_version()), FI_MINOR(fi_version()),
                     interfaces_.front().info->fabric_attr->prov_name);
  }

  Mover mover() const override { return options_.mover.value_or(Mover::write); }

  std::vector<Nic> nics() const override {
    std::vector<Nic> nics;
    for (const Interface& interface : interfaces_) nics.push_back(interface.nic);
    return nics;
  }

  std::unique_ptr<Port> open_port(const std::vector<Nic>& nics, int traffic_class) override {
    std::vector<const Interface*> chosen;
    chosen.reserve(nics.size());
    for (const Nic& nic : nics)
      chosen.push_back(&*std::ranges::find_if(interfaces_, [&](const Interface& i) { return i.nic.name == nic.name; }));
    return std::make_unique<OfiPort>(chosen, mover(), traffic_class, workers());
  }

 private:
  /// The workers live as long as some port does.
  std::shared_ptr<Workers> workers() {
    const std::lock_guard lock(mutex_);
    auto workers = workers_.lock();
    if (workers) return workers;
    workers_ = workers = std::make_shared<Workers>();
    while (workers->size() < options_.workers) workers->emplace_back(options_.worker_spin);
    return workers;
  }

  BackendOptions options_;
  std::vector<Interface> interfaces_;
  std::mutex mutex_;
  std::weak_ptr<Workers> workers_;
};

std::unique_ptr<Backend> open(const BackendOptions& options) { return std::make_unique<TcpBackend>(options); }

}  // namespace
}  // namespace braid::ofi

extern "C" [[gnu::visibility("default")]] const braid::Module braid_module{PACKAGE_VERSION, braid::ofi::open};
