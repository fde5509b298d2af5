#pragma once

namespace braid::scale {

/// What this process holds.
struct Usage {
  static Usage take();
  Usage operator-(const Usage& before) const;

  long descriptors = 0;
  long tcp_connections = 0;
  long listening_ports = 0;
  long threads = 0;
  long resident_bytes = 0;
};

/// Of all its threads.
double cpu_seconds();

}  // namespace braid::scale
