#pragma once

#include <optional>

#include "base/ip_address.h"
#include "control/own_socket.h"

namespace braid::control {

/// A non-blocking socket that listens on a free port of this address. Fills in the port.
OwnSocket listen_on(SocketAddress& address);

/// A non-blocking socket that has begun to connect. Returns an errno value in `error` if it cannot.
OwnSocket start_connecting(const std::optional<IpAddress>& source, const SocketAddress& address, int& error);

/// Sends without delay. There are no keep-alives: the core asks when it needs to know.
void configure_link(int socket);

}  // namespace braid::control
