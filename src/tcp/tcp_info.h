// The kernel's view of a TCP stream.
#pragma once

#include <linux/tcp.h>
#include <netinet/in.h>

namespace braid::ofi {

/// States, whose own header clashes with the one that has all of tcp_info.
constexpr int kTcpEstablished = 1;
constexpr int kTcpCloseWait = 8;

}  // namespace braid::ofi
