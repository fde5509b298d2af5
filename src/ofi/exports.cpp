#include "ofi/exports.h"

#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "base/environment.h"

namespace braid::ofi {
namespace {

// It defines its own variables as it starts, and this call does not start it.
bool libfabric_has_started() {
  char* value = nullptr;
  return fi_param_get(nullptr, "provider", static_cast<void*>(&value)) != -FI_ENOENT;
}

Exports apply(std::span<const Default> defaults, bool writes) {
  Exports exports{.late = libfabric_has_started()};
  for (const Default& each : defaults) {
    if ((each.only_for_writes && !writes) || (each.applies != nullptr && !each.applies())) continue;
    if (exports.late && std::getenv(each.name) == nullptr) {
      exports.too_late += formatted(" {}={}", each.name, each.value);
      continue;
    }
    exports.list.push_back(export_one(each.name, each.value));
  }
  return exports;
}

}  // namespace

int linux_version() {
  utsname system{};
  int major = 0;
  int minor = 0;
  ::uname(&system);
  return std::sscanf(system.release, "%d.%d", &major, &minor) == 2 ? 100 * major + minor : 0;
}

std::string_view Exports::value_of(std::string_view name) const {
  const auto found = std::ranges::find(list, name, &Export::name);
  return found != list.end() ? found->value : std::string_view();
}

const Exports& export_defaults(std::string_view backend, std::span<const Default> defaults, bool writes) {
  static std::mutex mutex;
  static auto* const done = new std::map<std::string_view, Exports>;
  const std::lock_guard lock(mutex);
  const auto found = done->find(backend);
  return (found != done->end() ? found : done->emplace(backend, apply(defaults, writes)).first)->second;
}

}  // namespace braid::ofi
