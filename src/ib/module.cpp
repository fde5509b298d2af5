// The entry point of the RC back end.
#include "ib/queues.h"

namespace braid::ib {
namespace {

std::unique_ptr<Backend> open(const BackendOptions& options) {
  const Verbs verbs(options.settings);
  const auto open_rc = [verbs](ibv_context* context, const Settings& settings) {
    return make_rc(verbs, context, settings);
  };
  return make_backend(options, verbs, {"RC through " + verbs.name, false, verbs, open_rc});
}

}  // namespace
}  // namespace braid::ib

extern "C" [[gnu::visibility("default")]] const braid::Module braid_module{PACKAGE_VERSION, braid::ib::open};
