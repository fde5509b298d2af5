// The ways in which RCCL calls regMrDmaBuf and NCCL does not, on the stand-in NIC.
#include <dlfcn.h>

#include "verbs/host.h"

namespace braid::test {
namespace {

constexpr size_t kOffset = 3 * 4096 + 200;
constexpr size_t kSize = 100'000;

const braid_net_v12& table() {
  const std::string path = formatted("{}/lib/libnccl-net-braid.so", std::getenv("TEST_PREFIX"));
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  const auto* found = static_cast<const braid_net_v12*>(::dlsym(library, "ncclNetPlugin_v12"));
  ::dlclose(library);
  return *found;
}

/// The end of a GPU allocation, registered by its offset.
struct Tail {
  Tail(const End& end, bool with_descriptor) : comm(*end.comm) {
    cli::require_success(table().reg_mr_dmabuf(comm.raw, part.data, kSize, BRAID_NCCL_PTR_CUDA, kOffset,
                                               with_descriptor ? memory.dmabuf() : -1, &part.mhandle),
                         "regMrDmaBuf");
  }
  Tail(const Tail&) = delete;
  Tail& operator=(const Tail&) = delete;
  ~Tail() { table().dereg_mr(comm.raw, part.mhandle); }

  std::span<std::byte> contents() const { return memory.contents().subspan(kOffset, kSize); }

  const cli::Comm& comm;
  const standin::DeviceMemory memory{1 << 20};
  cli::Part part{&memory.addresses()[kOffset], kSize};
};

TEST_EACH(buffer_at_an_offset_moves_with_or_without_a_descriptor, 2) {
  on_host("a; b", {{"STANDIN_ALL", "dmabuf=1 peermem=1"}}, [&] {
    Rank rank("a,b");
    const Link link(rank.context);
    const Tail source(link.out, _i == 0);
    const Tail sink(link.in, _i == 0);
    cli::fill_pattern(source.contents(), 1);
    void* receive = nullptr;
    void* send = nullptr;
    cli::poll_until("irecv", [&] { return (receive = sink.comm.irecv({&sink.part, 1})) != nullptr; });
    cli::poll_until("isend", [&] { return (send = source.comm.isend(source.part)) != nullptr; });
    cli::poll_until("moving a message", [&] {
      if (send != nullptr && source.comm.test(send, {})) send = nullptr;
      if (receive != nullptr && sink.comm.test(receive, {})) receive = nullptr;
      return send == nullptr && receive == nullptr;
    });
    void* flush = nullptr;
    cli::require_success(sink.comm.net.iflush(sink.comm.raw, {&sink.part, 1}, &flush), "iflush");
    cli::poll_until("flushing", [&] { return sink.comm.test(flush, {}); });
    expect(!cli::first_wrong(sink.contents(), 1), "the bytes went to another offset");
  });
}

}  // namespace
}  // namespace braid::test
