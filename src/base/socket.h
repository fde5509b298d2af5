// Non-blocking TCP sockets.
#pragma once

#include <optional>
#include <string>

#include "base/ip_address.h"
#include "base/own_socket.h"
#include "base/port_range.h"

namespace braid {

/// Listens on this address, and on this port if that is free or else on another, which it fills in.
OwnSocket listen_on(const OwnAddress& address, uint16_t& port, const std::optional<PortRange>& allowed);
/// A second listener on the address of the first. It takes the calls that come in by this NIC, and answers by it too.
OwnSocket listen_beside(const OwnSocket& first, const SocketAddress& address, const std::string& nic);
/// These two return no socket, and leave the cause in errno, if they fail. What is sent on one leaves without delay.
OwnSocket accept_from(const OwnSocket& listener);
OwnSocket open_socket(const IpAddress& kind);

/// The socket then sends and receives by this NIC alone. Before Linux 5.7 that needs a privilege.
bool bind_to_nic(int socket, const std::string& nic);

/// Begins to connect. With no source, the routing table picks one; a link-local address needs one.
/// Returns 0 or an errno value.
int start_connecting(int socket, const std::optional<OwnAddress>& source, const SocketAddress& address);

template <class Value>
void set_option(int socket, int level, int option, const Value& value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace braid
