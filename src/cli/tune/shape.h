// Works out a job's nodes and ranks, as far as its log proves them.
#pragma once

#include <set>

#include "cli/tune/run.h"

namespace braid::cli {

/// One entry in the list of devices that nccl-tests prints or saves.
struct ListedRank {
  uint64_t number = 0;
  std::string group;
  std::string host;  ///< Empty if it was lost, like the next two.
  std::string gpu;   ///< Its number and bus, which no other GPU of that node has.
  std::string model;
};

class ShapeEvidence {
 public:
  void add(const ListedRank& rank);
  /// What NCCL itself logged of a communicator.
  void add_communicator(uint64_t nodes, uint64_t ranks) { communicators_.emplace(nodes, ranks); }
  /// Entries may be missing after the last one.
  void mark_cut() { cut_ = true; }
  /// A whole list is a multiple of this long.
  void set_entries_per_process(uint64_t entries) { entries_per_process_ = entries; }

  bool lists(std::string_view host) const { return hosts_.contains(host); }
  /// One job lists each rank once.
  bool repeats_a_rank() const { return numbers_.size() < entries_; }

  /// Sets the run's `nodes`, `ranks`, `split` and `doubt`, once it has its rows.
  void conclude(Run& run, uint64_t ranks_per_entry = 1) const;

 private:
  std::string_view doubt_of_ranks(const Run& run, uint64_t ranks) const;
  std::string_view doubt_of_nodes() const;

  size_t entries_ = 0;
  uint64_t entries_per_process_ = 0;
  std::set<uint64_t> numbers_;
  std::set<std::string> groups_;
  std::set<std::string, std::less<>> hosts_;
  std::set<std::pair<std::string, std::string>> gpus_;
  std::set<std::pair<uint64_t, uint64_t>> communicators_;
  bool cut_ = false;
  bool repeats_a_gpu_ = false;
  bool nvlink_between_hosts_ = false;
};

}  // namespace braid::cli
