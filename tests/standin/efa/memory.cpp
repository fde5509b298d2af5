#include "standin/efa/memory.h"

#include <sys/uio.h>

#include <cstring>

#include "standin/bus/bus.h"

namespace braid::efa_device {
namespace {

namespace bus = standin::bus;

/// 0 for host memory.
uint64_t on_bus(const ibv_sge& range) {
  const RegionState& region = hardware().regions[range.lkey % Hardware::kRegions];
  const bool on_gpu = range.lkey != 0 && region.key == range.lkey && region.on_bus != 0;
  return on_gpu ? region.on_bus + (range.addr - region.address) : 0;
}

/// Between host memory of this process and a range of any.
bool copy_own(std::span<std::byte> own, pid_t process, const ibv_sge& range, bool reads) {
  if (own.empty()) return true;
  if (const uint64_t address = on_bus(range)) {
    reads ? bus::read(address, own) : bus::write(address, own);
    return true;
  }
  const iovec here{own.data(), own.size()};
  const iovec there{reinterpret_cast<void*>(range.addr), own.size()};
  const ssize_t copied = (reads ? ::process_vm_readv : ::process_vm_writev)(process, &here, 1, &there, 1, 0);
  if (copied == static_cast<ssize_t>(own.size())) return true;
  if (copied < 0 && errno == ESRCH) return false;
  if (copied < 0 && errno != EFAULT)
    fatal(std::string("cannot reach another process's memory: ") + std::strerror(errno) +
          "; all must be of one user, and kernel.yama.ptrace_scope at most 1");
  fatal("the NIC was to use registered memory that is no longer mapped");
}

}  // namespace

void append(const ibv_sge& source, std::vector<std::byte>& bytes) {
  bytes.resize(bytes.size() + source.length);
  copy_own(std::span(bytes).last(source.length), ::getpid(), source, true);
}

bool scatter(std::span<std::byte> bytes, pid_t process, std::span<const ibv_sge> sinks) {
  for (const ibv_sge& sink : sinks) {
    const size_t length = std::min<size_t>(sink.length, bytes.size());
    if (!copy_own(bytes.first(length), process, sink, false)) return false;
    bytes = bytes.subspan(length);
  }
  return true;
}

bool copy(const ibv_sge& local, pid_t process, const ibv_sge& remote, bool reads) {
  const uint64_t near = on_bus(local);
  if (near == 0) return copy_own({reinterpret_cast<std::byte*>(local.addr), local.length}, process, remote, reads);
  if (const uint64_t far = on_bus(remote)) {
    bus::copy(reads ? near : far, reads ? far : near, local.length);
    return true;
  }
  std::vector<std::byte> bytes(local.length);
  if (!reads) bus::read(near, bytes);
  if (!copy_own(bytes, process, remote, reads)) return false;
  if (reads) bus::write(near, bytes);
  return true;
}

}  // namespace braid::efa_device
