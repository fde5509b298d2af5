#include "stats/board_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <thread>
#include <tuple>

#include "base/error.h"
#include "base/number.h"
#include "stats/board.h"

namespace braid::stats {
namespace {

namespace fs = std::filesystem;

/// Enough for 32,768 peers with 8 rails each.
constexpr off_t kLargestBoard = 64 << 20;
constexpr int kTries = 20;

std::optional<RailView> take_rail(Bytes& bytes, const Origin& origin) {
  const auto record = take<RailRecord>(bytes);
  if (!record || record->nic >= origin.nic_count || record->state > RailState::down || record->heard_ns < 0) return {};
  RailView rail{*record};
  while (rail.paths.size() < rail.path_count) {
    const auto sent = take<uint64_t>(bytes);
    if (!sent) return {};
    rail.paths.push_back(*sent);
  }
  return rail;
}

std::optional<PeerView> take_peer(Bytes& bytes, const Origin& origin) {
  const auto record = take<PeerRecord>(bytes);
  if (!record || record->state > PeerState::failed || record->oldest.kind > RequestKind::receive ||
      record->cause > Cause::closed || record->oldest.posted_ns < 0 || record->last_post_ns < 0)
    return {};
  PeerView peer{*record};
  while (peer.rails.size() < peer.rail_count) {
    auto rail = take_rail(bytes, origin);
    if (!rail) return {};
    peer.rails.push_back(std::move(*rail));
  }
  return peer;
}

/// Empty once it has gone, which processes and descriptors do at any time.
std::vector<fs::path> entries_of(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator(); at.increment(error))
    entries.push_back(at->path());
  return entries;
}

bool is_board(const fs::path& link, std::error_code& error) {
  static const std::string target = formatted("/memfd:{} (deleted)", Board::kName);
  return fs::read_symlink(link, error).native() == target;
}

Descriptor open_board(const fs::path& link, int pid) {
  // The process may have put a device there meanwhile, which even opening could disturb.
  const Descriptor held(::open(link.c_str(), O_PATH | O_CLOEXEC));
  const std::string own_link = formatted("/proc/self/fd/{}", held.get());
  std::error_code ignored;
  if (!is_board(own_link, ignored)) return {};
  Descriptor board(::open(own_link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct flock owner = {.l_type = F_RDLCK};
  if (::fcntl(board.get(), F_GETLK, &owner) < 0 || owner.l_type == F_UNLCK || owner.l_pid != pid) return {};
  return board;
}

/// Nothing before the first snapshot.
std::optional<StationView> read_board(const Descriptor& board) {
  for (int attempt = 0; attempt < kTries; ++attempt) {
    struct stat status = {};
    checked(::fstat(board.get(), &status), "read its counters");
    if (status.st_size == 0) return {};
    std::vector<std::byte> all(std::min(status.st_size, kLargestBoard));
    Bytes bytes = Bytes(all).first(std::max<ssize_t>(::pread(board.get(), all.data(), all.size(), 0), 0));
    const auto header = take<Board::Header>(bytes);
    if (header && header->version != Board::kVersion)
      throw Error(Fault::usage, "its counters have format {}, not {}; use the braid command of the job's release",
                  header->version, Board::kVersion);
    const bool whole =
        header && header->length <= bytes.size() && Board::checksum_of(bytes.first(header->length)) == header->checksum;
    if (auto station = whole ? parse_snapshot(bytes.first(header->length)) : std::nullopt) {
      station->taken_ns = std::max(station->taken_ns, header->valid_ns);
      return station;
    }
    // The writer may have lost its core in the middle of a write.
    std::this_thread::sleep_for(std::chrono::milliseconds(1 + 2 * attempt));
  }
  throw Error(Fault::system, "its counters are damaged; check its `ulimit -f`");
}

void read_process(int pid, Boards& boards) {
  std::error_code error;
  for (const fs::path& link : entries_of(formatted("/proc/{}/fd", pid), error)) {
    if (!is_board(link, error)) {
      if (error == std::errc::permission_denied) break;
      continue;
    }
    try {
      const Descriptor board = open_board(link, pid);
      if (auto station = board.get() >= 0 ? read_board(board) : std::nullopt)
        boards.stations.emplace_back(std::move(*station)).pid = pid;
    } catch (const Error& problem) {
      boards.problems.push_back(formatted("process {}: {}", pid, problem.what()));
    }
  }
  if (error == std::errc::permission_denied) ++boards.closed_processes;
}

}  // namespace

std::optional<StationView> parse_snapshot(Bytes bytes) {
  const auto record = take<StationRecord>(bytes);
  if (!record || record->origin.nic_count > kMostNics || record->taken_ns < 0) return {};
  StationView station{*record};
  while (!bytes.empty()) {
    auto peer = take_peer(bytes, station.origin);
    if (!peer) return {};
    station.peers.push_back(std::move(*peer));
  }
  return station;
}

Boards read_boards(const std::vector<int>& pids) {
  Boards boards;
  for (const int pid : pids) read_process(pid, boards);
  if (pids.empty()) {
    std::error_code error;
    for (const fs::path& entry : entries_of("/proc", error))
      if (const auto pid = parse_all<int>(entry.filename().native())) read_process(*pid, boards);
    if (error) throw Error(Fault::system, "cannot list processes in /proc: {}", error.message());
  }
  const auto key = [](const StationView& station) { return std::tuple(station.pid, station.origin.station); };
  std::ranges::sort(boards.stations, {}, key);
  const auto same = [&](const StationView& one, const StationView& other) { return key(one) == key(other); };
  boards.stations.erase(std::unique(boards.stations.begin(), boards.stations.end(), same), boards.stations.end());
  return boards;
}

}  // namespace braid::stats
