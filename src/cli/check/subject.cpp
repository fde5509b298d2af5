#include "cli/check/subject.h"

#include <algorithm>

namespace braid::cli {

Plugin& Subject::plugin() {
  if (!plugin_) plugin_.emplace(path).keep_loaded();
  return *plugin_;
}

Net& Subject::net() {
  if (!net_) net_ = plugin().net(abi);
  return *net_;
}

Context& Subject::context() {
  if (!context_) context_.emplace(net()).properties(device);
  return *context_;
}

size_t Subject::group_size() { return std::clamp<int>(context().properties(device).max_recvs, 1, kMaxGroup); }

}  // namespace braid::cli
