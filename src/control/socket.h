#pragma once

#include "base/descriptor.h"
#include "base/ip_address.h"

namespace braid::control {

/// A non-blocking socket that listens on a free port of this address. Fills in the port.
Descriptor listen_on(SocketAddress& address);

/// A non-blocking socket that has begun to connect. Returns an errno value in `error` if it cannot.
Descriptor start_connecting(const SocketAddress& address, int& error);

/// Sends without delay. There are no keep-alives: the core asks when it needs to know.
void configure_link(int socket);

}  // namespace braid::control
