// Keeps NCCL from the protocols that are not known to be safe on a network. No property of a device can say so, so it
// is done through NCCL's variables, which NCCL reads after each init. Inline, as `braid info` does the same.
#pragma once

#include <cstdlib>

#include "base/nccl_list.h"
#include "host/network.h"

namespace braid::abi {

class ProtocolGuard {
 public:
  struct Result {
    Protocols allowed = 0;  ///< Those that NCCL may now choose. All are safe.
    std::vector<Export> exports;
    std::vector<std::string> warnings;  ///< One for each variable of the job's that had to be changed.
  };

  /// `where` completes "can give wrong results on".
  ProtocolGuard(Protocols safe, std::string where, const Settings& settings)
      : safe_(settings.protocols == "all" ? kAllProtocols : safe), where_(std::move(where)) {}
  ProtocolGuard(const host::Network& network, const Settings& settings)
      : ProtocolGuard(network.safe_protocols, network.unsafe_place, settings) {}

  /// Sets NCCL_PROTO if need be, or takes what is not safe out of it.
  Result apply(int nccl_version) const {
    Result result;
    if (safe_ != kAllProtocols) {
      Export list = export_one(kList, safe_ == (kSimple | kLl) ? "^LL128" : name_of(safe_));
      if (const Protocols unsafe = allowed_by_list(nccl_version) & ~safe_; unsafe != 0)
        list = overrule(kList, unsafe, narrowed(nccl_version), result);
      result.exports.push_back(list);
    }
    result.allowed = allowed_by_list(nccl_version);

    // NCCL_PROTO does not govern send and receive.
    constexpr const char* kBuffers = "NCCL_ALLOC_P2P_NET_LL_BUFFERS";
    if (std::strtoll(std::string(variable(kBuffers)).c_str(), nullptr, 0) != 1) return result;
    if ((safe_ & kLl) != 0)
      result.allowed |= kLl;
    else
      result.exports.push_back(overrule(kBuffers, kLl, "0", result));
    return result;
  }

 private:
  static constexpr const char* kList = "NCCL_PROTO";

  /// For one collective, or with none named for any.
  static Protocols allowed_by_list(int nccl_version, std::string_view collective = {}) {
    const char* list = std::getenv(kList);
    Protocols set = 0;
    for (const Protocols one : {kSimple, kLl, kLl128})
      if (list == nullptr || nccl_list_allows(list, name_of(one), nccl_version, collective)) set |= one;
    return set;
  }

  /// Each collective keeps the safe ones of its protocols. One that would have none gets them all.
  std::string narrowed(int nccl_version) const {
    const auto kept_for = [&](std::string_view collective) {
      const Protocols kept = allowed_by_list(nccl_version, collective) & safe_;
      return kept != 0 ? kept : safe_;
    };
    const Protocols usual = kept_for(kCollectives.front());
    std::string list = name_of(usual);
    for (const std::string_view collective : kCollectives)
      if (kept_for(collective) != usual) list += formatted(";{}:{}", collective, name_of(kept_for(collective)));
    return list;
  }

  Export overrule(const char* name, Protocols unsafe, const std::string& value, Result& result) const {
    result.warnings.push_back(
        formatted("{0}={1:.80} allows {2}, which can give wrong results on {3}, where a flag may land before its data, "
                  "so braid has set {0}={4}; unset it, or set BRAID_PROTOCOLS=all if this hardware is qualified",
                  name, variable(name), name_of(unsafe), where_, value));
    export_over(name, value);
    return {name, value, true};
  }

  Protocols safe_;
  std::string where_;
};

}  // namespace braid::abi
