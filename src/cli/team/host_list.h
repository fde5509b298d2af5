// Lists of hosts, as Slurm, pdsh and MPI's host files write them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace braid::cli {

constexpr size_t kMostRanks = 65536;

/// Such as `gpu[01-04,09],login1`. Each host comes once, where it first stood. `source` begins a BadInput.
std::vector<std::string> expand_hosts(std::string_view list, const std::string& source);
/// A list on each line. Comments, and a count of slots after a name, are passed over.
std::vector<std::string> read_host_file(const std::string& path);

}  // namespace braid::cli
