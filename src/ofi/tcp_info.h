// The kernel's view of a TCP stream.
#pragma once

#include <linux/tcp.h>
#include <netinet/in.h>

namespace braid::ofi {

/// TCP_ESTABLISHED, whose header clashes with the one that has all of tcp_info.
constexpr int kTcpEstablished = 1;

}  // namespace braid::ofi
