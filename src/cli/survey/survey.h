// What a survey knows: the hosts, what was measured between them, and what follows. Hosts and rails go by number.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/ip_address.h"
#include "cli/survey/plan.h"

namespace braid::cli::survey {

struct Nic {
  std::string name;
  IpAddress ip{};
  int prefix = 0;  ///< 0 if its subnet is unknown.
  int megabits = 0;
  std::optional<int> gpu;  ///< Whose memory it can reach.
  std::string why_host;    ///< Why it can reach none.
};

struct Host {
  std::string name;
  std::string backend;
  std::vector<Nic> nics;
  std::string error;  ///< Why it takes no part, or no further part.

  bool live() const { return error.empty(); }
};

/// NICs that are tested against each other, at most one of each host.
struct Rail {
  std::string name;
  std::vector<std::optional<uint32_t>> nics;  ///< By host: the place in its list.
  double reference = 0;                       ///< The GB/s of a sound link.
};

/// One direction between two NICs.
struct Link {
  uint32_t rail = 0;
  uint32_t from = 0;
  uint32_t to = 0;

  Link reversed() const { return {rail, to, from}; }
  auto operator<=>(const Link&) const = default;
};

struct Transfer {
  Link link;
  uint32_t round = 0;  ///< From 1. Retests follow the planned rounds.
  double rate = 0;     ///< GB/s, or 0 if it failed.
  std::string error;
  bool corrupt = false;
  bool on_gpu = false;
};

enum class Kind { dead, missing, corrupt, slow };
enum class Scope { rail, host, nic, link };
enum class Direction { send, receive, both };

inline constexpr std::array kDirections{Direction::send, Direction::receive};
constexpr Direction opposite(Direction direction) {
  return direction == Direction::send ? Direction::receive : Direction::send;
}

struct Finding {
  Kind kind = Kind::dead;
  Scope scope = Scope::nic;
  Direction direction = Direction::both;  ///< As `host` sees it.
  std::optional<uint32_t> rail;
  std::optional<uint32_t> host;
  std::optional<uint32_t> peer;  ///< The other end of a link.
  double share = 0;              ///< Its best rate over the reference.
  std::string cause;
};

struct Survey {
  /// The live hosts that have a NIC on it.
  std::vector<uint32_t> members(uint32_t rail) const {
    std::vector<uint32_t> found;
    for (uint32_t host = 0; host < hosts.size(); ++host)
      if (hosts[host].live() && rails[rail].nics[host]) found.push_back(host);
    return found;
  }

  /// The rail's name stands in for that of a missing NIC.
  const std::string& nic_name(uint32_t rail, uint32_t host) const {
    const std::optional<uint32_t> nic = rails[rail].nics[host];
    return nic ? hosts[host].nics[*nic].name : rails[rail].name;
  }

  /// A rail that first worked in a retest has no reference, and then any rate will do.
  double share(uint32_t rail, double rate) const {
    return rate > 0 ? rate / (rails[rail].reference > 0 ? rails[rail].reference : rate) : 0;
  }
  bool good(uint32_t rail, double rate) const { return share(rail, rate) >= plan.least_share(); }

  Plan plan;
  std::vector<Host> hosts;
  std::vector<Rail> rails;
  std::vector<Transfer> transfers;
  uint32_t rounds = 0;
  uint32_t retests = 0;
  std::vector<Finding> findings;
  std::vector<std::string> warnings;
};

}  // namespace braid::cli::survey
