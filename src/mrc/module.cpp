// The entry point of the MRC back end: picks the route.
#include "mrc/native.h"

namespace braid::mrc {
namespace {

/// A shim gives out real contexts, so memory and the flush can go through the plain library. It ends the process when
/// asked for a queue on a device without MRC, and the only sign of one with MRC is that it has taken over this call.
ib::Dialect shim_dialect(const ib::Library& shim, const ib::Verbs& plain) {
  ib::Verbs verbs = plain;
  verbs.take_queues_from(shim);
  if (verbs.create_qp == plain.create_qp) shim.refuse(shim.name() + " is the plain verbs library, and no shim");
  const auto open = [verbs](ibv_context* context, const Settings& settings) -> std::unique_ptr<ib::QueueFactory> {
    const verbs_context* extended = verbs_get_ctx_op(context, create_qp_ex);
    const bool taken = extended != nullptr && ib::Library::same_file(reinterpret_cast<void*>(extended->create_qp_ex),
                                                                     reinterpret_cast<void*>(verbs.create_qp));
    if (!taken) return nullptr;
    return ib::make_rc(verbs, context, settings, immediates_under_shim(settings.shim_mrc_library, context, settings));
  };
  return {"MRC through the shim " + shim.name(), true, verbs, open};
}

ib::Dialect choose_dialect(const Settings& settings, const ib::Verbs& verbs) {
  if (!settings.mrc_library.empty())
    return native_dialect(ib::Library(settings.mrc_library, "BRAID_MRC_LIBRARY"), verbs);
  if (!settings.mrc_shim.empty()) return shim_dialect(ib::Library(settings.mrc_shim, "BRAID_MRC_SHIM"), verbs);
  const bool preloaded = settings.verbs_library.empty();
  return shim_dialect(ib::Library(settings.verbs_library, preloaded ? "VMRC_LIBMRC_SO" : "NCCL_IBVERBS_LIB"), verbs);
}

std::unique_ptr<Backend> open(const BackendOptions& options) {
  const Settings& settings = options.settings;
  if (!settings.names_mrc()) throw Error(Fault::system, "no library is named; set BRAID_MRC_LIBRARY or BRAID_MRC_SHIM");
  if (!settings.mrc_library.empty() && !settings.mrc_shim.empty())
    throw Error(Fault::usage, "BRAID_MRC_LIBRARY and BRAID_MRC_SHIM are both set; unset one of them");
  // The shim would end the process.
  if (settings.mrc_library.empty() && (settings.shim_mrc_library.empty() || settings.shim_verbs_library.empty()))
    throw Error(settings.mrc_shim.empty() ? Fault::system : Fault::usage,
                "VMRC_LIBMRC_SO and VMRC_LIBIBVERBS_SO are not both set, as an MRC shim needs; set them "
                "to the vendor's MRC library and to libibverbs.so.1");
  const ib::Verbs verbs(settings);
  return ib::make_backend(options, verbs, choose_dialect(settings, verbs));
}

}  // namespace
}  // namespace braid::mrc

extern "C" [[gnu::visibility("default")]] const braid::Module braid_module{PACKAGE_VERSION, braid::mrc::open};
