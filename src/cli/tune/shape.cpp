#include "cli/tune/shape.h"

#include <algorithm>
#include <cmath>

namespace braid::cli {
namespace {

/// For n ranks, nccl-tests makes busbw from algbw with a factor of 2(n-1)/n, (n-1)/n or 1, by collective.
bool needs_more_ranks(const Row& row, uint64_t ranks) {
  const auto [time_us, algbw, busbw] = row.timing();
  // Figures that do not agree with each other prove nothing.
  if (algbw < 0.1 || std::abs(algbw * time_us * 1e3 / static_cast<double>(row.bytes + 1) - 1) > 0.1) return false;
  const double rounding = 0.006 + 1e-4 * algbw;
  const double least = (busbw - rounding) / (algbw + rounding);
  const double most = (busbw + rounding) / (algbw - rounding);
  const double share = 1 - 1 / static_cast<double>(ranks);
  return (least > 1 && least > 2 * share) || (most < 1 && least > share);
}

}  // namespace

void ShapeEvidence::add(const ListedRank& rank) {
  ++entries_;
  numbers_.insert(rank.number);
  if (!rank.group.empty()) groups_.insert(rank.group);
  hosts_.insert(rank.host);
  if (!rank.gpu.empty() && !gpus_.emplace(rank.host, rank.gpu).second) repeats_a_gpu_ = true;
  for (const char* model : {"GB200", "GB300"})
    if (rank.model.find(model) != std::string::npos) nvlink_between_hosts_ = true;
}

std::string_view ShapeEvidence::doubt_of_ranks(const Run& run, uint64_t ranks) const {
  if (ranks == 0) return "it has no list of ranks";
  if (repeats_a_rank()) return "it lists a rank twice";
  if (cut_ || *numbers_.rbegin() != entries_ - 1 || (entries_per_process_ != 0 && entries_ % entries_per_process_ != 0))
    return "part of its list of ranks is missing";
  if (std::ranges::any_of(run.rows, [&](const Row& row) { return needs_more_ranks(row, ranks); }))
    return "its bus bandwidth is that of more ranks than it lists";
  return "";
}

std::string_view ShapeEvidence::doubt_of_nodes() const {
  if (hosts_.contains("")) return "a rank's host is missing";
  // Containers may all have one name, and nccl-tests cuts a name at its first dot.
  if (repeats_a_gpu_) return "it lists one GPU twice, so several nodes may have one name";
  if (nvlink_between_hosts_ && hosts_.size() > 1) return "NCCL counts hosts that share NVLink as one node";
  return "";
}

void ShapeEvidence::conclude(Run& run, uint64_t ranks_per_entry) const {
  run.split = groups_.size() > 1;
  if (communicators_.size() == 1 && !run.split && !run.mixed) {
    std::tie(run.nodes, run.ranks) = *communicators_.begin();
    return;
  }
  run.doubt = run.mixed ? "it is of several jobs" : doubt_of_ranks(run, entries_ * ranks_per_entry);
  if (!run.doubt.empty()) return;
  run.ranks = entries_ * ranks_per_entry;
  run.doubt = doubt_of_nodes();
  if (run.doubt.empty()) run.nodes = hosts_.size();
}

}  // namespace braid::cli
