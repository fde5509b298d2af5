#include "tcp/fair_share.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <utility>

#include "base/digest.h"

namespace braid::tcp {
namespace {

using namespace std::chrono_literals;

constexpr Duration kHold = 250ms;
/// The other ranks of a collective have made their claims by then.
constexpr Duration kFirstCount = 60ms;
constexpr Duration kCountPeriod = 150ms;

OwnSocket open_datagram_socket() { return OwnSocket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

/// Calls `bind` or `connect` with a name of the row.
bool succeeds(int (*call)(int, const sockaddr*, socklen_t), const OwnSocket& socket, uint64_t row, size_t place) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const int name =
      std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1, "braid-cpus-%016" PRIx64 "-%zu", row, place);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), length) == 0;
}

}  // namespace

FairShare::FairShare(Time now) : claim_(open_datagram_socket()), probe_(open_datagram_socket()) {
  std::array<cpu_set_t, 8> mask{};
  if (::sched_getaffinity(0, sizeof mask, mask.data()) == 0) cpus_ = CPU_COUNT_S(sizeof mask, mask.data());
  row_ = fnv1a<uint64_t>(std::as_bytes(std::span(mask)));
  claim(now);
}

// With no descriptor or no name left there is no claim, and the share stays as it is.
void FairShare::claim(Time now) {
  busy_at_ = now;
  count_at_ = now + kFirstCount;
  ::shutdown(claim_.get(), SHUT_RD);
  for (size_t place = 0; place < cpus_ && !claimed_; ++place) claimed_ = succeeds(::bind, claim_, row_, place);
}

size_t FairShare::count_claims() const {
  size_t count = 0;
  for (size_t place = 0; place < cpus_; ++place) count += succeeds(::connect, probe_, row_, place) ? 1 : 0;
  return count;
}

std::optional<size_t> FairShare::update(bool busy, Time now) {
  if (busy && !claimed_) claim(now);
  if (busy) busy_at_ = now;
  if (now - busy_at_ > kHold && std::exchange(claimed_, false)) {
    claim_.release();
    claim_ = open_datagram_socket();
  }
  if (!claimed_ || now < count_at_) return {};
  count_at_ = now + kCountPeriod;
  const size_t claims = count_claims();
  // When a collective has ended, some ranks let go a little sooner than others.
  if (claims == 0 || (!busy && cpus_ / claims > share_)) return {};
  return share_ = cpus_ / claims;
}

}  // namespace braid::tcp
