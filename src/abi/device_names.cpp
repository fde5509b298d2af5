#include "abi/device_names.h"

#include <algorithm>

#include "base/environment.h"

namespace braid::abi {
namespace {

constexpr int kFirstWithSharedTopology = 22904;
constexpr std::string_view kSuffix = ".braid";

/// The list is of `name` or `name:port`, between commas and semicolons.
void rename_in_forced_merges(const std::vector<host::Device>& devices) {
  constexpr const char* kMerges = "NCCL_NET_FORCE_MERGE";
  const std::string_view given = variable(kMerges);
  std::string renamed;
  for (size_t at = 0; at < given.size();) {
    const size_t end = std::min(given.find_first_of(",;:", at), given.size());
    const std::string_view word = given.substr(at, end - at);
    renamed += word;
    if (std::ranges::count(devices, word, &host::Device::name) > 0) renamed += kSuffix;
    renamed += given.substr(end, 1);
    at = end + 1;
  }
  if (renamed != given) export_over(kMerges, renamed);
}

}  // namespace

std::string_view name_suffix_for(const Caller& caller, const host::Network& network) {
  if (!network.on_verbs() || caller.version < kFirstWithSharedTopology) return {};
  rename_in_forced_merges(network.devices);
  return kSuffix;
}

}  // namespace braid::abi
