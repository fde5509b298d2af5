#include "base/ip_address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <bit>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"

namespace braid {
namespace {
constexpr IpAddress kMapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t kIpv4Offset = 12;
}  // namespace

std::vector<InterfaceAddress> interface_addresses() {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, ::freeifaddrs);
  std::vector<InterfaceAddress> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & IFF_UP) == 0) continue;
    const IpAddress mask = from_sockaddr(*entry->ifa_netmask).ip;
    const size_t start = family == AF_INET ? kIpv4Offset : 0;
    auto prefix = static_cast<int>(8 * start);
    for (size_t i = start; i < mask.size(); ++i) prefix += std::popcount(mask[i]);
    found.push_back(
        {entry->ifa_name, {from_sockaddr(*entry->ifa_addr).ip, prefix}, (entry->ifa_flags & IFF_RUNNING) != 0});
  }
  return found;
}

std::string without_alias(const std::string& name) { return name.substr(0, name.find(':')); }

std::optional<Subnet> parse_subnet(const std::string& text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2) return {};
  Subnet subnet{kMapped};
  const bool ipv4 = inet_pton(AF_INET, parts[0].c_str(), &subnet.ip[kIpv4Offset]) == 1;
  if (!ipv4 && inet_pton(AF_INET6, parts[0].c_str(), subnet.ip.data()) != 1) return {};
  const auto bits = parse_all<uint8_t>(parts[1]);
  if (!bits) return {};
  subnet.prefix = *bits + static_cast<int>(ipv4 ? 8 * kIpv4Offset : 0);
  return subnet.prefix <= 128 ? std::optional(subnet) : std::nullopt;
}

bool is_ipv4(const IpAddress& ip) { return same_subnet(ip, kMapped, 8 * kIpv4Offset); }

bool is_link_local(const IpAddress& ip) { return same_subnet(ip, {0xfe, 0x80}, 10); }

bool same_subnet(const IpAddress& a, const IpAddress& b, int prefix) {
  for (size_t i = 0; i < a.size() && prefix > 0; ++i, prefix -= 8)
    if ((a[i] ^ b[i]) >> std::max(8 - prefix, 0) != 0) return false;
  return true;
}

std::string to_text(const IpAddress& ip) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_ipv4(ip) ? inet_ntop(AF_INET, &ip[kIpv4Offset], text.data(), text.size())
                     : inet_ntop(AF_INET6, ip.data(), text.data(), text.size());
}

std::string to_text(const SocketAddress& address) { return formatted("{} port {}", to_text(address.ip), address.port); }

SocketAddress from_sockaddr(const sockaddr& address) {
  SocketAddress result{kMapped};
  if (address.sa_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
    std::memcpy(&result.ip[kIpv4Offset], &v4.sin_addr, sizeof v4.sin_addr);
    result.port = ntohs(v4.sin_port);
  } else {
    const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
    std::memcpy(result.ip.data(), &v6.sin6_addr, sizeof v6.sin6_addr);
    result.port = ntohs(v6.sin6_port);
  }
  return result;
}

socklen_t to_sockaddr(const SocketAddress& address, sockaddr_storage& out) {
  if (is_ipv4(address.ip)) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(address.port)};
    std::memcpy(&v4.sin_addr, &address.ip[kIpv4Offset], sizeof v4.sin_addr);
    std::memcpy(&out, &v4, sizeof v4);
    return sizeof v4;
  }
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(address.port)};
  std::memcpy(&v6.sin6_addr, address.ip.data(), sizeof v6.sin6_addr);
  std::memcpy(&out, &v6, sizeof v6);
  return sizeof v6;
}

}  // namespace braid
