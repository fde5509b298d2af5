#include "cli/driver/plugin.h"

#include <dlfcn.h>

#include <utility>

#include "base/format.h"
#include "cli/driver/outcome.h"
#include "cli/driver/trail.h"

namespace braid::cli {

Plugin::Plugin(std::string path) : path_(std::move(path)) {
  const InCall mark("dlopen");
  library_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library_) throw BadInput(formatted("cannot load the plugin: {}; check --plugin and LD_LIBRARY_PATH", dlerror()));
  if (versions().empty()) {
    dlclose(library_);
    throw BadInput(formatted("{} exports none of ncclNetPlugin_v{} to _v{}; give --plugin a net plugin", path_,
                             kOldestAbi, kNewestAbi));
  }
}

Plugin::~Plugin() {
  const InCall mark("dlclose");
  if (unload_) dlclose(library_);
}

std::vector<int> Plugin::versions() const {
  std::vector<int> found;
  for (int version = kOldestAbi; version <= kNewestAbi; ++version) {
    if (table(version)) found.push_back(version);
  }
  return found;
}

std::unique_ptr<Net> Plugin::net(int version) const {
  std::unique_ptr<Net> adapter = table(version) ? Net::adapt(version, table(version)) : nullptr;
  if (!adapter) {
    throw BadInput(
        formatted("{} does not export ABI v{}; give --abi one of {}", path_, version, fmt::join(versions(), ", ")));
  }
  return adapter;
}

std::unique_ptr<Gin> Plugin::gin(const GinSymbol& symbol) const {
  const void* found = dlsym(library_, symbol.name);
  return found != nullptr ? Gin::adapt(symbol.version, found) : nullptr;
}

bool Plugin::is_loaded(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (library) dlclose(library);
  return library != nullptr;
}

const void* Plugin::table(int version) const {
  return dlsym(library_, formatted("ncclNetPlugin_v{}", version).c_str());
}

}  // namespace braid::cli
