// Keeps NCCL from the protocols that are not known to be safe on a back end. No property of a device can say so, so it
// is done through NCCL's variables, which NCCL reads after each init. Inline, as `braid info` does the same.
#pragma once

#include <cstdlib>

#include "base/error.h"
#include "base/nccl_list.h"
#include "core/module.h"

namespace braid::abi {

class ProtocolGuard {
 public:
  ProtocolGuard(Protocols safe, std::string backend, const Settings& settings)
      : safe_(settings.protocols == "all" ? kAllProtocols : safe), backend_(std::move(backend)) {}

  /// Where some protocol is not safe, sets NCCL_PROTO unless it is set, and returns it.
  std::optional<Export> export_list() const {
    if (safe_ == kAllProtocols) return {};
    return export_one("NCCL_PROTO", safe_list());
  }

  /// Those that NCCL may now choose. Throws if one of them is not safe.
  Protocols allowed(int nccl_version) const {
    const char* list = std::getenv("NCCL_PROTO");
    Protocols set = 0;
    for (const Protocols one : {kSimple, kLl, kLl128})
      if (list == nullptr || nccl_list_allows(list, name_of(one), nccl_version)) set |= one;
    if ((set & ~safe_) != 0) refuse("NCCL_PROTO", variable("NCCL_PROTO"), set & ~safe_, safe_list());

    // NCCL_PROTO does not govern send and receive.
    constexpr const char* kBuffers = "NCCL_ALLOC_P2P_NET_LL_BUFFERS";
    const char* buffers = std::getenv(kBuffers);
    if (buffers == nullptr || std::strtoll(buffers, nullptr, 0) != 1) return set;
    if ((safe_ & kLl) == 0) refuse(kBuffers, buffers, kLl, "0");
    return set | kLl;
  }

 private:
  const char* safe_list() const { return safe_ == (kSimple | kLl) ? "^LL128" : name_of(safe_); }

  [[noreturn]] void refuse(const char* name, std::string_view value, Protocols unsafe, const char* remedy) const {
    throw Error(Fault::usage,
                "{0}={1:.80} allows {2}, which can give wrong results on {3}, where a flag may land before its data; "
                "set {0}={4} or unset it, or set BRAID_PROTOCOLS=all if this hardware is qualified",
                name, value, name_of(unsafe), backend_, remedy);
  }

  Protocols safe_;
  std::string backend_;
};

}  // namespace braid::abi
