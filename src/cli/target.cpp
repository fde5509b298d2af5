#include "cli/target.h"

#include <bitset>
#include <cstring>
#include <filesystem>

#include "base/format.h"
#include "cli/driver/plugin.h"

namespace braid::cli {

namespace fs = std::filesystem;

std::string own_libraries() {
  const fs::path bin_to_lib = fs::path(BRAID_LIBDIR).lexically_relative(BRAID_BINDIR);
  return (fs::read_symlink("/proc/self/exe").parent_path() / bin_to_lib).lexically_normal();
}

std::string default_plugin() { return fs::path(own_libraries()) / "libnccl-net-braid.so"; }

Target find_target(const std::string& file, const DriveOptions& options) {
  Target target{.path = file.empty() ? default_plugin() : file};
  // Given a bare name, dlopen searches the library path but not the working folder.
  std::error_code ignored;
  if (!fs::path(target.path).has_parent_path() && fs::exists(target.path, ignored)) target.path = "./" + target.path;

  struct Found {
    std::bitset<kNewestAbi + 1> versions;
    char name[64];
  };
  const Shared<Found> found;
  Outcome outcome = run_child(options.timeout(), [&] {
    const Plugin plugin(target.path);
    const std::vector<int> versions = options.abi ? std::vector{options.abi} : plugin.versions();
    for (const int version : versions) found->versions.set(version);
    if (const char* name = plugin.net(versions.back())->name()) std::strncpy(found->name, name, sizeof found->name - 1);
    vanish();
  });
  if (outcome.status == Status::fail) outcome.detail = formatted("{}: {}", target.path, outcome.detail);
  if (outcome.status != Status::pass) conclude(outcome);

  target.name = found->name;
  for (int version = kOldestAbi; version <= kNewestAbi; ++version) {
    if (found->versions[version]) target.versions.push_back(version);
  }
  return target;
}

}  // namespace braid::cli
