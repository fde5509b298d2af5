#include "cli/why/evidence.h"

#include "cli/who.h"

namespace braid::cli::why {

std::string Process::name() const { return name_of({.host = stats::Name::of(host), .pid = pid, .rank = rank}); }

void Process::note_post(double time, double ago) {
  if (last_post > time - ago) return;
  last_post = time - ago;
  idle = ago;
}

size_t Evidence::find(const std::string& host, int32_t pid, int32_t rank) {
  const auto [entry, added] = index_.try_emplace({rank, pid, host}, processes.size());
  if (added) processes.push_back({host, pid, rank});
  return entry->second;
}

}  // namespace braid::cli::why
