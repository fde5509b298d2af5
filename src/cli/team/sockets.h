// How hosts find each other without MPI: one listens, and the others dial it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/driver/children.h"

namespace braid::cli {

struct Endpoint {
  /// `HOST:PORT`, with brackets around an IPv6 address. With a usual port, `HOST` will do. Throws BadInput.
  static Endpoint parse(const std::string& text, std::optional<uint16_t> usual_port = {});
  std::string text() const;
  bool is_numeric() const;

  std::string host;
  uint16_t port = 0;
};

/// An empty host stands for every address. Throws BadInput, which ends in `advice`.
Channel listen_at(const Endpoint& endpoint, const char* advice);
/// Keeps trying, so that the hosts may start in any order. Throws an Error, which ends in `advice`.
/// A pod's name is known only once it runs, so `awaits_name` tries again for that too.
Channel dial(const Endpoint& endpoint, Seconds timeout, bool awaits_name, const std::string& advice);

/// Sends at once, notices within a minute or two that the other host has died, and gives up a call after `limit`.
/// Zero means never.
void set_up(const Channel& channel, Seconds limit);

Endpoint own_end_of(const Channel& channel);
Endpoint other_end_of(const Channel& channel);
/// Whether the name or address is one of this host's.
bool is_this_host(const std::string& host);

}  // namespace braid::cli
