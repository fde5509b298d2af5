#include "tcp/socket_counts.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/descriptor.h"
#include "tcp/tcp_info.h"

namespace braid::ofi {
namespace {

/// A reading covers every stream of the host, so all paths share it for this long.
constexpr Duration kFreshFor = std::chrono::milliseconds(50);
/// The provider connects again and again when it has no memory for a stream, which must not pass for progress.
constexpr uint64_t kHandshakeBytes = 256;

std::pair<IpAddress, uint16_t> key_of(uint8_t family, const uint32_t* address, uint16_t port) {
  IpAddress ip{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const size_t length = family == AF_INET ? sizeof(in_addr) : ip.size();
  std::memcpy(&ip[ip.size() - length], address, length);
  return {ip, ntohs(port)};
}

tcp_info info_of(nlmsghdr* message) {
  tcp_info info{};
  auto* attribute = reinterpret_cast<rtattr*>(static_cast<inet_diag_msg*>(NLMSG_DATA(message)) + 1);
  for (auto left = static_cast<int>(NLMSG_PAYLOAD(message, sizeof(inet_diag_msg))); RTA_OK(attribute, left);
       attribute = RTA_NEXT(attribute, left)) {
    if (attribute->rta_type == INET_DIAG_INFO)
      std::memcpy(&info, RTA_DATA(attribute), std::min<size_t>(RTA_PAYLOAD(attribute), sizeof info));
  }
  return info;
}

}  // namespace

uint64_t SocketCounts::look_up(const Counts& counts, const SocketAddress& address) {
  if (read_clock() - read_at_ > kFreshFor) {
    sent_.clear();
    received_.clear();
    read(AF_INET);
    read(AF_INET6);
    read_at_ = read_clock();
  }
  const auto found = counts.find({address.ip, address.port});
  return found == counts.end() ? 0 : found->second;
}

void SocketCounts::read(uint8_t family) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } const request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
                  {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, 1 << kTcpEstablished}};
  const Descriptor socket(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  if (socket.get() < 0 || ::send(socket.get(), &request, sizeof request, 0) < 0) return;

  std::vector<nlmsghdr> buffer((32 << 10) / sizeof(nlmsghdr));
  for (ssize_t left = 0; (left = ::recv(socket.get(), buffer.data(), buffer.size() * sizeof(nlmsghdr), 0)) > 0;) {
    for (nlmsghdr* message = buffer.data(); NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
      if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      const inet_diag_sockid& id = static_cast<inet_diag_msg*>(NLMSG_DATA(message))->id;
      const tcp_info info = info_of(message);
      if (info.tcpi_bytes_acked + info.tcpi_bytes_received <= kHandshakeBytes) continue;
      sent_[key_of(family, id.idiag_dst, id.idiag_dport)] += info.tcpi_bytes_acked;
      received_[key_of(family, id.idiag_src, id.idiag_sport)] += info.tcpi_bytes_received;
    }
  }
}

}  // namespace braid::ofi
