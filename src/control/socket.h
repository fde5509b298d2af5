#pragma once

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/ip_address.h"

namespace braid::control {

/// A non-blocking socket that listens on a free port of this address. Fills in the port.
Descriptor listen_on(SocketAddress& address);

/// A non-blocking socket that has begun to connect. Returns an errno value in `error` if it cannot.
Descriptor start_connecting(const SocketAddress& address, int& error);

/// Sends without delay, and has the kernel end the connection if the other host is silent for this long.
void configure_link(int socket, Duration timeout);

}  // namespace braid::control
