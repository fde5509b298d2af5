// The syntax of NCCL_PROTO: `LL,Simple`, `^LL128` or `Simple;allreduce:LL,Simple`.
#pragma once

#include <array>
#include <string_view>

namespace braid {

/// In NCCL's numbering.
constexpr std::array<std::string_view, 5> kCollectives{"broadcast", "reduce", "allgather", "reducescatter",
                                                       "allreduce"};

/// Whether the list leaves `item` on for the collective, or with none named for any. `nccl_version` is as
/// ncclGetVersion gives it, or 0 for the newest. A word that is no item or collective changes nothing: NCCL either
/// skips it or fails the communicator.
bool nccl_list_allows(std::string_view list, std::string_view item, int nccl_version, std::string_view collective = {});

}  // namespace braid
