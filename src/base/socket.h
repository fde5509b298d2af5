// Non-blocking TCP sockets.
#pragma once

#include <optional>

#include "base/ip_address.h"
#include "base/own_socket.h"

namespace braid {

/// Listens on this address, and on its port if that is free or else on another, which it fills in.
OwnSocket listen_on(SocketAddress& address);
/// These two return no socket, and leave the cause in errno, if they fail. What is sent on one leaves without delay.
OwnSocket accept_from(const OwnSocket& listener);
OwnSocket open_socket(const IpAddress& kind);

/// Begins to connect. With no source, the routing table picks one. Returns 0 or an errno value.
int start_connecting(int socket, const std::optional<IpAddress>& source, const SocketAddress& address);

template <class Value>
void set_option(int socket, int level, int option, const Value& value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace braid
