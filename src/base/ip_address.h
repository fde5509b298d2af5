#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace braid {

/// An IPv6 address, or an IPv4 one in its mapped form.
using IpAddress = std::array<uint8_t, 16>;

struct SocketAddress {
  IpAddress ip{};
  uint16_t port = 0;
};

/// An address of this host.
struct OwnAddress {
  IpAddress ip{};
  uint32_t scope = 0;  ///< The interface's index if the address is link-local, and otherwise 0.
  bool operator==(const OwnAddress&) const = default;
};

struct Subnet {
  IpAddress ip{};
  int prefix = 0;  ///< In the 128-bit form.
};

struct InterfaceAddress {
  std::string name;
  Subnet subnet;
  bool running = true;  ///< It has a link.
};

/// Every address of every interface that is up, in the kernel's order.
std::vector<InterfaceAddress> interface_addresses();
/// "eth0" for "eth0:1".
std::string without_alias(const std::string& name);
/// Reads "10.1.0.0/16" or "fd00::/64".
std::optional<Subnet> parse_subnet(const std::string& text);

bool is_ipv4(const IpAddress& ip);
bool is_link_local(const IpAddress& ip);
/// `prefix` counts bits of the 128-bit form.
bool same_subnet(const IpAddress& a, const IpAddress& b, int prefix);
std::string to_text(const IpAddress& ip);
std::string to_text(const SocketAddress& address);

SocketAddress from_sockaddr(const sockaddr& address);
/// Fills `out` and returns the length used.
socklen_t to_sockaddr(const SocketAddress& address, sockaddr_storage& out);

}  // namespace braid
