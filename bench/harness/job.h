// One process's place among the ranks that bench/launch.py starts.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace harness {

/// Ranks meet through files, so that meeting never depends on the network under test. Every rank must make the same
/// calls of from_first_rank and barrier, in the same order. They wait for ever: time limits are the launcher's.
class Job {
 public:
  /// Reads RANK, WORLD_SIZE and RENDEZVOUS, the folder.
  Job();

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }

  /// Makes the file `topic.RANK` appear with all its contents at once.
  void publish(std::string_view topic, std::string_view contents) const;
  /// Rank 0 calls `make`, and every rank gets the result.
  std::string from_first_rank(const std::function<std::string()>& make);
  void barrier();

 private:
  std::filesystem::path file(std::string_view topic, int rank) const;
  std::string await(std::string_view topic, int rank) const;
  std::string next_meeting();

  int rank_;
  int ranks_;
  std::filesystem::path folder_;
  int meetings_ = 0;
};

/// Returns the exit status of `program`, or prints its exception and returns 1.
int run_main(const std::function<int()>& program) noexcept;

}  // namespace harness
