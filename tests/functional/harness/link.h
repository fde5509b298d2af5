// Connections between the devices of one process, as tests on a stand-in NIC use them.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <map>

#include "base/clock.h"
#include "functional/harness/rank.h"
#include "functional/harness/stream.h"

namespace braid::test {

using namespace std::chrono_literals;
using Variables = std::map<std::string, std::string>;

inline void export_all(const Variables& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

inline void run_alone_with(const Variables& variables, const std::function<void()>& job) {
  run_alone([&] {
    export_all(variables);
    job();
  });
}

/// Polls with a deadline, because traffic that flows meanwhile hides a hang from the parent. `what` completes the
/// sentence "gave up waiting for ...".
inline void wait_for(const char* what, const std::function<bool()>& ready) {
  cli::poll_until(what, [&, deadline = read_clock() + 100s] {
    expect(read_clock() < deadline, "gave up waiting for {}", what);
    return ready();
  });
}

/// Runs both ends of a connection meanwhile.
inline void run_until(Stream& out, Stream& in, const char* what, const std::function<bool()>& ready) {
  wait_for(what, [&] { return out.step(), in.step(), ready(); });
}

/// A connection from one device to another.
struct Link {
  explicit Link(cli::Context& context, int from = 0, int to = 1) {
    cli::Listener listener(context, to);
    cli::Dialer dialer(context, from, listener.handle);
    cli::CommPair pair = cli::establish(dialer, listener);
    out = {std::move(pair.send), true};
    in = {std::move(pair.receive), false};
  }
  void move(size_t size, uint64_t count) const { finish(Stream(out, size, count), Stream(in, size, count)); }

  End out;
  End in;
};

constexpr size_t kGpuBytes = 1 << 20;

inline std::string installed_plugin() { return formatted("{}/lib/libnccl-net-braid.so", std::getenv("TEST_PREFIX")); }

inline void* load_standin(const char* file) {
  void* library = ::dlopen(formatted("{}/tests/standin/{}", std::getenv("TEST_BUILDDIR"), file).c_str(), RTLD_NOW);
  expect(library != nullptr, "cannot load {}", file);
  return library;
}

/// With this logger, the plugin takes its caller for the release of NCCL that STANDIN_NCCL numbers.
inline braid_nccl_logger logger_of_nccl() {
  return reinterpret_cast<braid_nccl_logger>(::dlsym(load_standin(".libs/libcaller.so"), "standin_logger"));
}

template <class Table = braid_net_v12>
const Table& table(const char* symbol = "ncclNetPlugin_v12") {
  void* library = ::dlopen(installed_plugin().c_str(), RTLD_NOW | RTLD_NOLOAD);
  const auto* found = static_cast<const Table*>(::dlsym(library, symbol));
  ::dlclose(library);
  return *found;
}

/// How a buffer is registered. Only RCCL uses the last two.
struct Placement {
  bool by_dmabuf = false;
  size_t offset = 0;  ///< Within its allocation.
  bool with_descriptor = true;
};

template <class DeviceMemory>
class GpuBuffer {
 public:
  GpuBuffer(const End& end, Placement how) : comm(*end.comm), offset_(how.offset), memory_(offset_ + kGpuBytes) {
    void* data = part(0).data;
    const int fd = how.with_descriptor ? memory_.dmabuf() : -1;
    cli::require_success(
        how.by_dmabuf ? table().reg_mr_dmabuf(comm.raw, data, kGpuBytes, BRAID_NCCL_PTR_CUDA, offset_, fd, &handle_)
                      : table().reg_mr(comm.raw, data, kGpuBytes, BRAID_NCCL_PTR_CUDA, &handle_),
        "regMr");
  }
  GpuBuffer(const GpuBuffer&) = delete;
  GpuBuffer& operator=(const GpuBuffer&) = delete;
  ~GpuBuffer() { table().dereg_mr(comm.raw, handle_); }

  cli::Part part(size_t size) const { return {&memory_.addresses()[offset_], size, 0, handle_}; }
  cli::Bytes contents(size_t size) const { return memory_.contents().subspan(offset_, size); }

  const cli::Comm& comm;

 private:
  size_t offset_;
  const DeviceMemory memory_;
  void* handle_ = nullptr;
};

/// A connection with GPU memory at both ends.
template <class DeviceMemory>
struct GpuLinkWith {
  GpuLinkWith(Rank& rank, Placement how, int to = 1)
      : link(rank.context, 0, to), source(link.out, how), sink(link.in, how) {}

  void transfer(
      size_t bytes, const std::function<void()>& meanwhile = [] {}) {
    size = bytes;
    cli::fill_pattern(source.contents(size), ++seed);
    const cli::Part room = sink.part(kGpuBytes);
    void* receive = nullptr;
    void* send = nullptr;
    cli::poll_until("irecv", [&] { return (receive = sink.comm.irecv({&room, 1})) != nullptr; });
    cli::poll_until("isend", [&] { return (send = source.comm.isend(source.part(size))) != nullptr; });
    int got = -1;
    cli::poll_until("moving a message", [&] {
      meanwhile();
      if (send != nullptr && source.comm.test(send, {})) send = nullptr;
      if (receive != nullptr && sink.comm.test(receive, {&got, 1})) receive = nullptr;
      return send == nullptr && receive == nullptr;
    });
    expect(static_cast<size_t>(got) == size, "{} bytes came as {}", size, got);
  }

  void* start_flush() const {
    const cli::Part part = sink.part(size);
    void* request = nullptr;
    cli::require_success(sink.comm.net.iflush(sink.comm.raw, {&part, 1}, &request), "iflush");
    expect((request != nullptr) == (size > 0), "a flush of {} bytes has the wrong kind of request", size);
    return request;
  }

  void flush() const {
    void* request = start_flush();
    cli::poll_until("flushing", [&] { return request == nullptr || sink.comm.test(request, {}); });
  }

  bool visible() const { return !cli::first_wrong(sink.contents(size), seed); }

  Link link;
  GpuBuffer<DeviceMemory> source;
  GpuBuffer<DeviceMemory> sink;
  size_t size = 0;
  uint64_t seed = 0;
};

}  // namespace braid::test
