// NCCL takes the newest table that a library exports. This library exports only version TABLE_VERSION of braid's.
#include <braid/nccl_net.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#define PASTE(stem, version) stem##version
#define VERSIONED(stem, version) PASTE(stem, version)

namespace {

using Table = VERSIONED(braid_net_v, TABLE_VERSION);

// Linking to braid would not do: dlsym also searches a library's dependencies, and would find the other tables there.
const std::unique_ptr<void, int (*)(void*)> braid(dlopen("libnccl-net-braid.so", RTLD_NOW | RTLD_LOCAL), dlclose);

Table copy_table() {
  const std::string symbol = "ncclNetPlugin_v" + std::to_string(TABLE_VERSION);
  const void* table = braid ? dlsym(braid.get(), symbol.c_str()) : nullptr;
  if (table == nullptr) {
    std::fprintf(stderr, "error: %s\n", dlerror());
    std::_Exit(1);
  }
  return *static_cast<const Table*>(table);
}

}  // namespace

extern "C" {
[[gnu::visibility("default")]] Table VERSIONED(ncclNetPlugin_v, TABLE_VERSION) = copy_table();
}
