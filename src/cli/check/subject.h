// The plugin under test, as one child process of a case sees it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "cli/driver/channel.h"
#include "cli/driver/memory_choice.h"
#include "cli/driver/outcome.h"
#include "cli/driver/plugin.h"

namespace braid::cli {

/// Loads and initialises on first use, so that a case can do those steps its own way.
class Subject {
 public:
  Subject(std::string plugin_path, int version, int device_index, const Channel* other)
      : path(std::move(plugin_path)), abi(version), device(device_index), peer(other) {}

  Plugin& plugin();
  Net& net();
  Context& context();
  CommPair connect_to_self() { return cli::connect_to_self(context(), device); }
  CommPair connect_to_peer() { return cli::connect_to_peer(context(), device, *peer); }
  /// The largest group that NCCL would post.
  size_t group_size();

  const std::string path;
  const int abi;
  const int device;
  const Channel* const peer;  ///< NULL unless the case has two processes.
  MemoryChoice memory;

 private:
  std::optional<Plugin> plugin_;
  std::unique_ptr<Net> net_;
  std::optional<Context> context_;
};

[[noreturn]] inline void skip(const std::string& why) { conclude({Status::skip, why}); }

/// Passes with no clean-up, for a case after which the contract promises nothing more.
[[noreturn]] inline void pass_at_once() { conclude({}); }

}  // namespace braid::cli
