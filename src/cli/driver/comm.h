// Owners for what a plugin hands out. An error or a breach of the contract fails the process.
#pragma once

#include <sched.h>

#include <array>
#include <memory>
#include <span>

#include "cli/driver/memory.h"
#include "cli/driver/net.h"
#include "cli/driver/trail.h"

namespace braid::cli {

/// NCCL gives all ranks of a communicator the same id, so a plugin cannot count on it being unique.
constexpr uint64_t kCommId = 0xB4A1D;

using Handle = std::array<std::byte, BRAID_NET_HANDLE_BYTES>;

/// Fails, quoting the plugin's last warning, unless `result` is success.
void require_success(int result, const char* function);

/// Polls as NCCL's proxy does, until `ready` returns true.
template <typename Ready>
void poll_until(const char* step, Ready ready) {
  note_step(step);
  while (!ready()) sched_yield();
  note_progress();
}

/// One communicator's use of the plugin. Before v11 a process may have only one.
class Context {
 public:
  explicit Context(Net& table, int traffic_class = BRAID_NET_UNSET);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  int devices() const;
  /// Throws BadInput if there is no such device.
  Properties properties(int device, unsigned char fill = 0) const;

  Net& net;
  void* raw = nullptr;
  braid_net_config config;

 private:
  Pages lent_config_{sizeof config};
};

/// One end of a connection.
class Comm {
 public:
  enum class End { send, receive };

  Comm(Net& table, void* comm, End end) : net(table), raw(comm), end_(end) {}
  ~Comm();
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;

  /// These return the request, or NULL if the plugin wants to be asked again.
  void* isend(const Part& part) const;
  /// `of_lines` gives NCCL's hint for LL and LL128, that the receive may be reported done early.
  void* irecv(std::span<const Part> parts, bool of_lines = false) const;
  /// Returns the request, or NULL if it is done already.
  void* iflush(std::span<const Part> parts) const;
  /// The same, and waits for it.
  void flush(std::span<const Part> parts) const;
  /// Whether the request is done. `sizes` has one element for each of its parts, or none to pass NULL.
  bool test(void* request, std::span<int> sizes) const;

  Net& net;
  void* const raw;

 private:
  End end_;
};

class Listener {
 public:
  Listener(Context& context, int device);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  /// NULL until the connection is ready.
  std::unique_ptr<Comm> try_accept();

  Handle handle{};
  void* raw = nullptr;

 private:
  Context& context_;
  void* device_handle_ = nullptr;
};

/// The sender's side of a connection that is being made.
class Dialer {
 public:
  Dialer(Context& context, int device, const Handle& handle) : context_(context), device_(device), handle_(handle) {}
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;

  /// NULL until the connection is ready.
  std::unique_ptr<Comm> try_connect();

  void** device_handle = &no_device_handle_;  ///< The last argument of connect.

 private:
  Context& context_;
  int device_;
  Handle handle_;
  void* no_device_handle_ = nullptr;
};

class Registration {
 public:
  /// With no descriptor, GPU memory is registered by its address.
  struct OnGpu {
    int dmabuf;
    uint64_t offset;
  };

  Registration(const Comm& comm, Bytes bytes);
  Registration(const Comm& comm, Bytes bytes, OnGpu how);
  ~Registration();
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  Part part(Bytes within, int tag = 0) const { return {within.data(), within.size(), tag, mhandle_}; }

 private:
  const Comm& comm_;
  void* mhandle_ = nullptr;
};

/// Pages that are registered for as long as they live.
struct Buffer {
  Buffer(const Comm& comm, size_t size) : pages(size), registration(comm, pages.bytes()) {}
  Bytes bytes() const { return pages.bytes(); }

  Pages pages;
  Registration registration;
};

/// A send comm and a receive comm: the two ends of one connection, or one end each of two.
struct CommPair {
  std::unique_ptr<Comm> send;
  std::unique_ptr<Comm> receive;
};

/// Polls both from this thread until they are ready.
CommPair establish(Dialer& dialer, Listener& listener);
/// A connection from this process to itself.
CommPair connect_to_self(Context& context, int device);

}  // namespace braid::cli
