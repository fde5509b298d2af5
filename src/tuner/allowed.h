#pragma once

#include "base/environment.h"
#include "base/nccl_list.h"
#include "base/table_text.h"
#include "tuner/rule.h"

namespace braid::tuner {

/// What NCCL_ALGO and NCCL_PROTO leave of all that is offered for the collective, which may be kAny. `nccl_version` is
/// 0 for the newest.
inline Cells allowed_by(const Environment& environment, int collective, int nccl_version) {
  const auto allows = [&](const char* variable, std::string_view name) {
    const auto list = environment.find(variable);
    return list == environment.end() || nccl_list_allows(list->second, squeezed(name), nccl_version,
                                                         collective == kAny ? "" : kCollectives.at(collective));
  };
  Cells cells = 0;
  for (int algorithm = kTree; algorithm <= kPat; ++algorithm)
    for (int protocol = kLl; protocol <= kSimple; ++protocol)
      if (allows("NCCL_ALGO", kAlgorithms[algorithm]) && allows("NCCL_PROTO", kProtocols[protocol]))
        cells |= cells_for(algorithm, protocol);
  return cells & offered(collective);
}

}  // namespace braid::tuner
