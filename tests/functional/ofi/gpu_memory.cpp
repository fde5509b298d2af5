// CUDA's and HIP's memory, which faults on the CPU and stays stale until its NIC has read.
#include <rdma/fi_domain.h>

#include <algorithm>

#include "functional/ofi/host.h"

namespace braid::test {
namespace {

using fake::EndpointRecord;
using fake::RegionRecord;

bool has_dmabuf(const Fabric& fabric) {
  return std::string_view(fabric.backend) == "efa" && fi_version() >= FI_VERSION(1, 20);
}

size_t live_regions(RegionRecord::Kind kind) {
  return std::ranges::count_if(fake::regions(), [&](const RegionRecord& region) {
    return region.kind == kind && region.length >= kGpuBytes && !region.closed;
  });
}

TEST_EACH(flush_covers_each_nic_that_carried_data, 2 * kFabrics.size()) {
  const Fabric& fabric = kFabrics[_i / 2];
  const bool amd = _i % 2 == 1;
  run_alone_with(on_fabric(fabric, "a0;a1;b0;b1"), [&] {
    load_runtime(amd);
    Rank rank("a0+a1,b0+b1");
    const int support = rank.context.properties(0).ptr_support;
    expect(support == (BRAID_NCCL_PTR_HOST | BRAID_NCCL_PTR_CUDA | (has_dmabuf(fabric) ? BRAID_NCCL_PTR_DMABUF : 0)),
           "support is {}", support);
    for (const Placement how : {Placement{}, {has_dmabuf(fabric)}, {has_dmabuf(fabric), 3 * 4096 + 200}}) {
      GpuLink gpu(rank, how);
      expect(live_regions(how.by_dmabuf ? RegionRecord::dmabuf : RegionRecord::device) >= 4, "a NIC lacks the buffer");
      for (const size_t size : {kGpuBytes, size_t{0}, size_t{8}, kGpuBytes - 1, size_t{70'000}, kGpuBytes}) {
        gpu.transfer(size);
        expect(size == 0 || !gpu.visible(), "{} bytes were visible before the flush, so this proves nothing", size);
        gpu.flush();
        expect(gpu.visible(), "{} bytes are stale after the flush", size);
      }
      // Traffic does not wait for a rail that is late to come up, and avoids one that has once looked slow.
      wait_for("a flush by each NIC", [&] {
        if (total(&EndpointRecord::reads, "b0") > 0 && total(&EndpointRecord::reads, "b1") > 0) return true;
        gpu.transfer(kGpuBytes);
        gpu.flush();
        expect(gpu.visible(), "the message is stale after its flush");
        return false;
      });
    }
    for (const RegionRecord& region : fake::regions())
      expect(region.kind == RegionRecord::host || region.iface == (amd ? FI_HMEM_ROCR : FI_HMEM_CUDA), "wrong vendor");
    expect_mover_of(fabric);
    expect_no_warning();
  });
}

TEST(dmabuf_can_be_turned_off) {
  if (!has_dmabuf(kEfaDirect)) std::puts("SKIP: DMA-BUF needs libfabric 1.20; the stage ofi2 runs it");
  for (const Variables& off : {Variables{{"BRAID_DMABUF", "0"}}, Variables{{"STANDIN_GPU", "dmabuf=0"}}}) {
    run_alone_with(on_fabric(kEfaDirect, "a", off), [] {
      load_runtime(false);
      expect((Rank("").context.properties(0).ptr_support & BRAID_NCCL_PTR_DMABUF) == 0, "DMA-BUF is offered");
    });
  }
}

TEST_EACH(c2c_platform_always_flushes, 2) {
  run_alone_with(on_fabric(kCxi, "a", {{"STANDIN_GPU", formatted("coherent={}", _i)}}), [&] {
    load_runtime(false);
    expect(Rank("").context.properties(0).force_flush == _i, "forceFlush is wrong");
  });
}

TEST_EACH(what_came_by_a_standby_is_flushed_unasked, kTaggedFabrics.size()) {
  run_alone_with(on_fabric(kTaggedFabrics[_i], "a0;a1;b0;b1", {{"BRAID_PATH_TIMEOUT", "500ms"}}), [] {
    load_runtime(false);
    Rank rank("");
    GpuLink gpu(rank, {}, 2);
    gpu.transfer(kGpuBytes);
    gpu.flush();
    fake::set_link("b0", fake::Link::down);
    for (int i = 0; i < 3; ++i) {
      gpu.transfer(kGpuBytes);
      expect(gpu.visible(), "message {} is stale", i);
    }
  });
}

/// Reads that get no answer, and reads that fail.
constexpr std::array kFlushFaults{fake::Link::unreadable, fake::Link::denying};

TEST_EACH(nic_that_cannot_flush_is_replaced_by_cuda, kFlushFaults.size()) {
  run_alone_with(on_fabric(kCxi, "a;b", {{"BRAID_PATH_TIMEOUT", "200ms"}}), [&] {
    load_runtime(false);
    Rank rank("");
    GpuLink gpu(rank, {});
    gpu.transfer(kGpuBytes);
    fake::set_link("b", kFlushFaults[_i]);
    gpu.flush();
    expect(gpu.visible(), "the message is stale after its flush");
    cli::poll_until("a warning", [] { return count_warnings("/b cannot flush GPU memory") > 0; });
  });
}

TEST_EACH(flush_is_never_done_without_proof, 2 * kFlushFaults.size()) {
  const bool recovers = _i % 2 == 0;
  const Variables timeouts{{"BRAID_PATH_TIMEOUT", "200ms"}, {"BRAID_PEER_TIMEOUT", recovers ? "60s" : "1500ms"}};
  run_alone_with(on_fabric(kCxi, "a;b", timeouts), [&] {
    load_runtime(true);
    Rank rank("");
    GpuLink gpu(rank, {});
    gpu.transfer(kGpuBytes);
    fake::set_link("b", kFlushFaults[_i / 2]);
    void* request = gpu.start_flush();
    int done = 0;
    cli::poll_until("flushing", [&] {
      if (recovers && count_warnings("waits until it can") > 0) fake::set_link("b", fake::Link::up);
      return table().test(request, &done, nullptr) != 0 || done != 0;
    });
    expect((done != 0) == recovers && gpu.visible() == recovers, "the flush ended with done={}", done);
    if (!recovers) expect_warnings_with({"nothing proves that the GPU can see what b wrote"}, 1);
  });
}

TEST(nic_that_cannot_reach_the_gpu_offers_host_memory) {
  run_alone_with(on_fabric({"efa", "profile=none"}, "a;b"), [] {
    load_runtime(false);
    Rank rank("");
    expect(rank.context.properties(0).ptr_support == BRAID_NCCL_PTR_HOST, "GPU memory is offered");
    Link(rank.context).move(kGpuBytes, 4);
  });
}

TEST_EACH(memory_mapped_again_at_its_address_is_registered_again, kFabrics.size()) {
  run_alone_with(on_fabric(kFabrics[_i], "a;b"), [] {
    load_runtime(false);
    Rank rank("");
    for (uint64_t i = 0; i < 3; ++i) {
      GpuLink gpu(rank, {});
      gpu.seed = 100 * i;
      gpu.transfer(kGpuBytes);
      gpu.flush();
      expect(gpu.visible(), "old bytes came");
    }
    expect(live_regions(RegionRecord::device) == 0, "a registration outlived its users, and could go stale");
  });
}

}  // namespace
}  // namespace braid::test
