// Registering and flushing, with device memory that faults on the CPU and stays stale until its NIC has read.
#include <sys/resource.h>

#include "cli/driver/gin_rank.h"
#include "functional/verbs/host.h"

namespace braid::test {
namespace {

using standin::RegionRecord;

constexpr size_t kSize = kGpuBytes;
constexpr const char* kTwoRails = "a0 gids=10.0.0.1; a1 gids=10.0.1.1; b0 gids=10.0.0.2; b1 gids=10.0.1.2";

size_t live_regions(RegionRecord::Kind kind, size_t length) {
  return std::ranges::count_if(standin::regions(), [&](const RegionRecord& region) {
    return region.kind == kind && region.length == length && !region.destroyed;
  });
}

struct Route {
  const char* words;
  int support;
  RegionRecord::Kind kind;
  const char* library;  ///< The setting that names a face for MRC.
};
constexpr std::array kRoutes{
    Route{"peermem=1", BRAID_NCCL_PTR_CUDA, RegionRecord::peer_memory},
    Route{"dmabuf=1", BRAID_NCCL_PTR_DMABUF, RegionRecord::dmabuf},
    Route{"dmabuf=1 direct=/devices/pci0009:00/0009:03:00.0", BRAID_NCCL_PTR_DMABUF, RegionRecord::data_direct},
    Route{"dmabuf=1", BRAID_NCCL_PTR_DMABUF, RegionRecord::dmabuf, "BRAID_MRC_LIBRARY"},
    Route{"dmabuf=1 masks=microsoft", BRAID_NCCL_PTR_DMABUF, RegionRecord::dmabuf, "BRAID_MRC_SHIM"},
};

Variables variables_for(const Route& route) {
  Variables variables{{"STANDIN_ALL", route.words}, {"BRAID_PROTOCOLS", route.library == nullptr ? "all" : ""}};
  if (route.library == nullptr) return variables;
  const bool shim = std::string_view(route.library) == "BRAID_MRC_SHIM";
  variables.insert({{"BRAID_BACKEND", "mrc"}, {route.library, face(shim ? "shim" : "mrc")}});
  if (shim) variables.insert({{"VMRC_LIBMRC_SO", face("mrc")}, {"VMRC_LIBIBVERBS_SO", face("verbs")}});
  return variables;
}

TEST_EACH(flush_covers_each_nic_that_wrote, kRoutes.size()) {
  const Route& route = kRoutes[_i];
  on_host(kTwoRails, variables_for(route), [&] {
    Rank rank("a0+a1,b0+b1");
    const cli::Properties properties = rank.context.properties(0);
    const bool direct = route.kind == RegionRecord::data_direct;
    expect(properties.ptr_support == (BRAID_NCCL_PTR_HOST | route.support), "support is {}", properties.ptr_support);
    expect((properties.force_flush != 0) == direct &&
               std::string_view(properties.pci_path).ends_with("0009:03:00.0") == direct,
           "the properties are wrong about Data Direct");
    GpuLink gpu(rank, {route.support == BRAID_NCCL_PTR_DMABUF});
    // Each end has the other's two NICs as standbys.
    expect(live_regions(route.kind, kSize) == 8, "{} registrations", live_regions(route.kind, kSize));
    // Traffic does not wait for a rail that is late to come up.
    wait_for("chunks on both rails", [&] {
      gpu.transfer(kSize);
      gpu.flush();
      expect(gpu.visible(), "the message is stale after its flush");
      return is_sending("a0") && is_sending("a1");
    });
    for (const size_t size : {kSize, size_t{0}, size_t{8}, kSize - 1, size_t{70'000}, kSize}) {
      gpu.transfer(size);
      expect(size == 0 || !gpu.visible(), "{} bytes were visible before the flush, so this proves nothing", size);
      gpu.flush();
      expect(gpu.visible(), "{} bytes are stale after the flush", size);
    }
    const auto readers = pairs_where([](const standin::QpRecord& pair) { return pair.reads > 0; });
    expect(readers.size() == 2, "{} NICs flushed", readers.size());
    for (const RegionRecord& region : standin::regions()) {
      if (region.kind != route.kind || (region.access & IBV_ACCESS_REMOTE_WRITE) == 0) continue;
      expect(((region.access & IBV_ACCESS_RELAXED_ORDERING) != 0) == region.device.starts_with('b'),
             "writes to the GPU must be relaxed on the device's own NICs, and on no standby");
    }
    const char* protocols = std::getenv("NCCL_PROTO");
    expect(std::string_view(protocols != nullptr ? protocols : "") == (route.library != nullptr ? "^LL128" : ""),
           "LL128 must be off on MRC, and only there");
    expect_no_warning();
  });
}

// NCCL asks for no flush where it thinks that the device needs none.
TEST(what_came_by_a_standby_is_flushed_unasked) {
  on_host(kTwoRails, {{"STANDIN_ALL", "dmabuf=1"}, {"BRAID_PATH_TIMEOUT", "500ms"}, {"NCCL_PROTO", "^LL128"}}, [] {
    Rank rank("");
    GpuLink gpu(rank, {true}, 2);
    gpu.transfer(kSize);
    gpu.flush();
    standin::set_port("b0", 1, false);
    for (int i = 0; i < 3; ++i) {
      gpu.transfer(kSize);
      expect(gpu.visible(), "message {} is stale", i);
    }
  });
}

TEST_EACH(standby_beyond_the_switch_never_writes_while_ll128_is_allowed, 2) {
  const bool near = _i == 0;
  const std::string nics = formatted(
      "a0 gids=10.0.0.1 pci=0000:00:01.0/0000:01:00.0; a1 gids=10.0.1.1 pci=0000:00:01.0/0000:02:00.0;"
      "b0 gids=10.0.0.2 pci=0000:00:02.0/0000:04:00.0; b1 gids=10.0.1.2 pci=0000:00:0{}.0/0000:05:00.0",
      near ? 2 : 3);
  on_host(nics, {{"STANDIN_ALL", "dmabuf=1"}, {"BRAID_PATH_TIMEOUT", "500ms"}}, [&] {
    Rank rank("");
    GpuLink gpu(rank, {true}, 2);
    const bool writable = std::ranges::any_of(standin::regions(), [](const RegionRecord& region) {
      return region.device == "b1" && region.kind == RegionRecord::dmabuf;
    });
    expect(writable == near && std::getenv("NCCL_PROTO") == nullptr, "b1 {} the GPU", writable ? "reaches" : "lacks");
    if (!near) return;
    standin::set_port("b0", 1, false);
    gpu.transfer(kSize);
    expect(gpu.visible(), "the message is stale");
  });
}

TEST(one_sided_transfers_have_standbys_beyond_the_switch) {
  on_host("a pci=0000:00:01.0/0000:01:00.0; b pci=0000:00:02.0/0000:04:00.0", {{"STANDIN_ALL", "dmabuf=1"}}, [] {
    Rank net("");
    const auto gin = net.plugin.gin(cli::kGinSymbols.back());
    cli::require_success(gin->init(), "init");
    {
      const cli::GinRank rank(*gin, 0, nullptr, 0);
      const cli::Pages memory(kSize);
      const cli::GinWindow window(rank, memory.bytes());
      expect(std::ranges::count(standin::regions(), "b", &RegionRecord::device) > 0, "b is no standby");
    }
    gin->finalize();
  });
}

TEST(standby_that_cannot_take_a_buffer_is_passed_over) {
  // Those of one card are the nearest.
  const char* nics =
      "a0 gids=10.0.0.1 pci=a/0000:01:00.0; a1 gids=10.0.1.1 pci=a/0000:02:00.0; a2 gids=10.0.2.1 pci=a/0000:03:00.0;"
      "b0 gids=10.0.0.2 pci=b/0000:04:00.0; b1 gids=10.0.1.2 pci=b/0000:05:00.0 gpu=refused;"
      "b2 gids=10.0.2.2 pci=b/0000:06:00.0";
  on_host(nics, {{"STANDIN_ALL", "dmabuf=1"}, {"BRAID_PATH_TIMEOUT", "500ms"}, {"NCCL_PROTO", "^LL128"}}, [] {
    Rank rank("");
    GpuLink gpu(rank, {true}, 3);
    expect_warnings_with({"/b1", "cannot fail over"}, 1);
    standin::set_port("b0", 1, false);
    gpu.transfer(kSize);
    expect(gpu.visible(), "the message is stale");
  });
}

TEST(flush_covers_a_nic_that_failed_in_mid_message) {
  on_host(kTwoRails, {{"STANDIN_ALL", "dmabuf=1"}, {"BRAID_PATH_TIMEOUT", "500ms"}, {"BRAID_CHUNK_SIZE", "16K"}}, [] {
    Rank rank("a0+a1,b0+b1");
    GpuLink gpu(rank, {true});
    gpu.transfer(kSize);
    gpu.flush();
    const auto sent = [] {
      uint64_t chunks = 0;
      for (const standin::QpRecord& pair : standin::queue_pairs()) chunks += pair.immediates;
      return chunks;
    };
    for (const standin::QpRecord& pair : senders()) standin::set_flow(pair.attr.ah_attr.grh.flow_label, 10);
    const uint64_t some = sent() + 16;
    bool cut = false;
    gpu.transfer(kSize, [&] {
      if (!cut && (cut = sent() > some)) standin::set_port("a0", 1, false);
    });
    gpu.flush();
    expect(cut && gpu.visible(), "the message is stale");
  });
}

TEST_EACH(buffer_at_an_offset_moves_with_or_without_a_descriptor, 2) {
  on_host("a; b", {{"STANDIN_ALL", "dmabuf=1 peermem=1"}}, [&] {
    Rank rank("");
    GpuLink gpu(rank, {true, 3 * 4096 + 200, _i == 0});
    gpu.transfer(100'000);
    gpu.flush();
    expect(gpu.visible(), "the bytes went to another offset");
  });
}

TEST(gpu_memory_is_refused_by_a_device_that_cannot_reach_it) {
  on_host("a; b", {}, [] {
    Rank rank("");
    const Link link(rank.context);
    const standin::DeviceMemory memory(kSize);
    void* handle = nullptr;
    const int result =
        rank.net->reg_mr(link.in.comm->raw, memory.addresses().data(), kSize, BRAID_NCCL_PTR_CUDA, &handle);
    expect(result == BRAID_NCCL_INVALID_ARGUMENT, "regMr returned {}", result);
    expect_one_warning({"/b cannot reach GPU memory"});
  });
}

TEST(connections_share_a_registration_only_while_one_holds_it) {
  on_host("a; b", {}, [] {
    Rank rank("");
    const Link first(rank.context);
    const Link second(rank.context);
    const cli::Pages pages(kSize);
    {
      const cli::Registration one(*first.in.comm, pages.bytes());
      const cli::Registration two(*second.in.comm, pages.bytes());
      expect(live_regions(RegionRecord::host, kSize) == 2, "not one for the NIC and one for its standby");
    }
    expect(live_regions(RegionRecord::host, kSize) == 0, "a registration outlived its users, and could go stale");
  });
}

TEST(low_locked_memory_limit_is_named) {
  on_host("a; b", {{"STANDIN_ALL", "memlock=500000"}}, [] {
    const rlimit limit{64 << 10, 64 << 10};
    expect(::setrlimit(RLIMIT_MEMLOCK, &limit) == 0, "cannot lower the limit");
    Rank rank("");
    const Link link(rank.context);
    const cli::Pages pages(kSize);
    void* handle = nullptr;
    const int result = rank.net->reg_mr(link.in.comm->raw, pages.bytes().data(), kSize, BRAID_NCCL_PTR_HOST, &handle);
    expect(result == BRAID_NCCL_SYSTEM_ERROR, "regMr returned {}", result);
    expect_one_warning({"cannot register 1048576 bytes", "/b", "locked-memory limit is 64 KiB", "ulimit -l"});
  });
}

}  // namespace
}  // namespace braid::test
