// What the drivers of the null verbs library share.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cli/driver/comm.h"
#include "cli/driver/outcome.h"
#include "cli/driver/plugin.h"
#include "cli/driver/plugin_log.h"
#include "standin/null_verbs/counts.h"

namespace braid::cli {

/// Host pages, registered as the given type of memory.
class TypedRegistration {
 public:
  TypedRegistration(const Comm& comm, Bytes bytes, int type) : comm_(comm), bytes_(bytes) {
    require_success(comm.net.reg_mr(comm.raw, bytes.data(), bytes.size(), type, &mhandle_), "regMr");
  }
  ~TypedRegistration() { require_success(comm_.net.dereg_mr(comm_.raw, mhandle_), "deregMr"); }
  TypedRegistration(const TypedRegistration&) = delete;
  TypedRegistration& operator=(const TypedRegistration&) = delete;

  Part part(size_t offset, size_t size) const { return {.data = &bytes_[offset], .size = size, .mhandle = mhandle_}; }

 private:
  const Comm& comm_;
  Bytes bytes_;
  void* mhandle_ = nullptr;
};

/// The first and the last word of a message.
inline std::array<std::byte*, 2> ends_of(const Part& message) {
  auto* last = static_cast<std::byte*>(message.data) + message.size - sizeof(uint64_t);
  return {message.size < 2 * sizeof(uint64_t) ? last : static_cast<std::byte*>(message.data), last};
}

inline void stamp(const Part& message, uint64_t number) {
  for (std::byte* end : ends_of(message)) std::memcpy(end, &number, sizeof number);
}

inline bool has_stamp(const Part& message, uint64_t number) {
  uint64_t differences = 0;
  for (const std::byte* end : ends_of(message)) {
    uint64_t found = 0;
    std::memcpy(&found, end, sizeof found);
    differences |= found ^ number;
  }
  return differences == 0;
}

/// The null verbs library's own functions, which do nothing where another back end is measured.
class NullVerbs {
 public:
  NullVerbs() {
    const char* name = std::getenv("NCCL_IBVERBS_LIB");
    if (name == nullptr) return;
    void* library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    void* function = library != nullptr ? dlsym(library, "null_verbs_counts") : nullptr;
    require(function != nullptr,
            "the plugin has not loaded the null verbs library; name it in NCCL_IBVERBS_LIB, and its folder in "
            "LD_LIBRARY_PATH");
    counts_ = reinterpret_cast<decltype(&null_verbs_counts)>(function)();
    set_payload_ = reinterpret_cast<decltype(set_payload_)>(dlsym(library, "null_verbs_set_payload"));
  }

  /// Since the last call.
  null_verbs::Counts take_counts() const { return counts_ ? std::exchange(*counts_, {}) : null_verbs::Counts{}; }

  void set_payload(const Part& part) const {
    if (set_payload_) set_payload_(part.data, part.size);
  }

 private:
  null_verbs::Counts* counts_ = nullptr;
  decltype(&null_verbs_set_payload) set_payload_ = nullptr;
};

/// Any net plugin, through its newest table.
struct NullPlugin {
  explicit NullPlugin(const char* path) : plugin((set_up_plugin_log(path, Shown::warnings, false), path)) {
    // NCCL's own transport leaves a thread behind.
    plugin.keep_loaded();
  }

  Plugin plugin;
  std::unique_ptr<Net> net = plugin.net(plugin.versions().back());
};

inline CommPair connect(Context& from, int from_device, Context& to, int to_device) {
  Listener listener(to, to_device);
  Dialer dialer(from, from_device, listener.handle);
  return establish(dialer, listener);
}

/// Returns the exit status.
inline int run_driver(auto body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kExitBadInput;
  }
}

}  // namespace braid::cli
