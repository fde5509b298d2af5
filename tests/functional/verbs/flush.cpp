// A flush is done only on proof that the GPU can see the data.
#include <thread>

#include "functional/verbs/host.h"

namespace braid::test {
namespace {

constexpr const char* kCuda = "gpu/cuda/.libs/libcuda.so.1";
constexpr const char* kHip = "gpu/hip/.libs/libamdhip64.so";

void expect_flush_to_fail(const GpuLink& gpu) {
  void* request = gpu.start_flush();
  int done = 0;
  cli::poll_until("flushing", [&] { return table().test(request, &done, nullptr) != 0 || done != 0; });
  expect(done == 0, "the flush passed for done");
}

TEST(flushes_of_several_connections_may_overlap) {
  on_host("a; b", {{"STANDIN_ALL", "dmabuf=1"}}, [] {
    Rank rank("");
    GpuLink gpu(rank, {true});
    gpu.transfer(kGpuBytes);
    gpu.flush();
    const ibv_qp_attr set = pairs_where([](const standin::QpRecord& pair) { return pair.reads > 0; }).at(0).attr;
    expect(set.max_rd_atomic == 16 && set.max_dest_rd_atomic == 16, "{} reads may overlap", set.max_rd_atomic);
  });
}

TEST(flush_that_is_denied_is_an_error) {
  on_host("a; b gpu=denied", {{"STANDIN_ALL", "dmabuf=1"}}, [] {
    load_standin(kCuda);
    Rank rank("");
    GpuLink gpu(rank, {true});
    gpu.transfer(kGpuBytes);
    expect_flush_to_fail(gpu);
    expect_one_warning({"/b cannot reach the GPU memory", "ACS"});
  });
}

TEST(flush_that_gets_no_answer_is_done_by_cuda) {
  on_host("a; b gpu=silent", {{"STANDIN_ALL", "dmabuf=1"}, {"BRAID_PATH_TIMEOUT", "300ms"}}, [] {
    load_standin(kCuda);
    Rank rank("");
    GpuLink gpu(rank, {true});
    for (int round = 0; round < 3; ++round) {
      gpu.transfer(kGpuBytes);
      gpu.flush();
      expect(gpu.visible(), "message {} is stale after its flush", round);
    }
    cli::poll_until("a warning", [] { return count_warnings("cannot flush") > 0; });
    expect_warnings_with({"/b cannot flush GPU memory (a read got no answer)", "the GPU's driver does it"}, 1);
  });
}

struct NoOtherProof {
  const char* runtime;
  const char* gpu;
  const char* nic;
};
constexpr std::array kNoOtherProof{
    NoOtherProof{kHip, "", ""},
    NoOtherProof{kCuda, "flush=0", ""},
    NoOtherProof{kCuda, "coherent=1", ""},
    NoOtherProof{kCuda, "", "direct=/devices/pci0009:00/0009:03:00.0"},
};

TEST_EACH(flush_with_no_proof_fails_at_the_peer_timeout, kNoOtherProof.size()) {
  const NoOtherProof& host = kNoOtherProof[_i];
  const Variables variables{{"STANDIN_ALL", formatted("dmabuf=1 {}", host.nic)},
                            {"STANDIN_GPU", host.gpu},
                            {"BRAID_PATH_TIMEOUT", "300ms"},
                            {"BRAID_PEER_TIMEOUT", "1500ms"}};
  on_host("a; b gpu=silent", variables, [&] {
    load_standin(host.runtime);
    Rank rank("");
    GpuLink gpu(rank, {true});
    gpu.transfer(kGpuBytes);
    expect_flush_to_fail(gpu);
    expect(count_warnings("waits until it can") == 1, "the wait was silent");
    expect_warnings_with({"/a -> ", "nothing proves that the GPU can see what b wrote", "no answer"}, 1);
  });
}

TEST(nic_whose_port_is_down_still_flushes) {
  on_host("a; b", {{"STANDIN_ALL", "dmabuf=1"}}, [] {
    Rank rank("");
    GpuLink gpu(rank, {true});
    gpu.transfer(kGpuBytes);
    standin::set_port("b", 1, false);
    // Long enough for the control thread to have seen it.
    std::this_thread::sleep_for(200ms);
    gpu.flush();
    expect(gpu.visible(), "the message is stale after its flush");
  });
}

TEST(flush_outlives_the_sender) {
  on_host("a; b", {{"STANDIN_ALL", "dmabuf=1"}}, [] {
    Rank rank("");
    Link link(rank.context);
    const GpuBuffer<standin::DeviceMemory> sink(link.in, {true});
    const cli::Part room = sink.part(kGpuBytes);
    {
      const cli::Buffer source(*link.out.comm, kGpuBytes);
      cli::fill_pattern(source.bytes(), 1);
      void* receive = nullptr;
      void* send = nullptr;
      cli::poll_until("irecv", [&] { return (receive = sink.comm.irecv({&room, 1})) != nullptr; });
      cli::poll_until(
          "isend", [&] { return (send = link.out.comm->isend(source.registration.part(source.bytes()))) != nullptr; });
      cli::poll_until("sending", [&] { return link.out.comm->test(send, {}); });
      cli::poll_until("receiving", [&] { return sink.comm.test(receive, {}); });
    }
    link.out = {};
    std::this_thread::sleep_for(1s);
    void* flush = nullptr;
    cli::require_success(rank.net->iflush(sink.comm.raw, {&room, 1}, &flush), "iflush");
    cli::poll_until("flushing", [&] { return sink.comm.test(flush, {}); });
    expect(!cli::first_wrong(sink.contents(kGpuBytes), 1), "the message is stale after its flush");
  });
}

TEST_EACH(flush_on_amd_writes_and_reads_a_page_without_relaxed_ordering, 2) {
  const bool by_dmabuf = _i == 0;
  on_host("a; b", {{"STANDIN_ALL", "dmabuf=1 peermem=1 gpu=relaxed"}}, [&] {
    load_standin(kHip);
    Rank rank("");
    GpuLink gpu(rank, {by_dmabuf});
    for (int round = 0; round < 3; ++round) {
      gpu.transfer(kGpuBytes);
      expect(!gpu.visible(), "the message was visible before its flush, so this proves nothing");
      gpu.flush();
      expect(gpu.visible(), "message {} is stale after its flush", round);
    }
  });
}

TEST_EACH(flush_follows_the_settings_of_nccl_and_rccl, 2) {
  const bool disabled = _i == 0;
  const Variables variables{
      {"STANDIN_ALL", "dmabuf=1"},
      {disabled ? "NCCL_GDR_FLUSH_DISABLE" : "RCCL_GDR_FLUSH_GPU_MEM_NO_RELAXED_ORDERING", disabled ? "1" : "0"}};
  on_host("a; b", variables, [&] {
    load_standin(kHip);
    Rank rank("");
    GpuLink gpu(rank, {true});
    gpu.transfer(kGpuBytes);
    gpu.flush();
    const auto loops = pairs_where([](const standin::QpRecord& pair) { return pair.to_itself(); });
    expect(disabled ? loops.empty() : loops.size() == 1 && loops[0].reads == 1 && loops[0].writes == 0,
           "the NIC was asked for another flush");
  });
}

}  // namespace
}  // namespace braid::test
