#include "cli/driver/placement.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "cli/driver/outcome.h"
#include "host/machine.h"

namespace braid::cli {
namespace {

namespace fs = std::filesystem;

/// One of NCCL's numbers, as NCCL reads it.
bool is_on(const char* name, bool otherwise) {
  const std::string text(variable(name));
  char* end = nullptr;
  const long long number = std::strtoll(text.c_str(), &end, 0);
  return end == text.c_str() ? otherwise : number != 0;
}

int numa_node_of(const fs::path& function) {
  int node = -1;
  std::ifstream(function / "numa_node") >> node;
  return node;
}

/// Higher is nearer: by the PCI bridges that the two share, and then by their NUMA node.
std::pair<ptrdiff_t, bool> nearness(const fs::path& nic, const std::string& bus_id) {
  std::error_code absent;
  const fs::path gpu = fs::canonical(host::sysfs() / "bus/pci/devices" / bus_id, absent);
  if (nic.empty() || bus_id.empty() || absent) return {};
  const auto parting = std::mismatch(nic.begin(), nic.end(), gpu.begin(), gpu.end()).first;
  return {std::distance(nic.begin(), parting), numa_node_of(nic) == numa_node_of(gpu)};
}

int nearest_gpu(const host::Gpu& gpu, const char* pci_path, int turn) {
  std::error_code absent;
  const fs::path nic = pci_path != nullptr ? fs::weakly_canonical(pci_path, absent) : fs::path();
  std::vector<int> nearest;
  std::pair<ptrdiff_t, bool> best;
  for (int ordinal = 0; ordinal < gpu.count(); ++ordinal) {
    const auto score = nearness(nic, host::bus_id_of(gpu, ordinal));
    if (score > best) nearest.clear();
    best = std::max(best, score);
    if (score == best) nearest.push_back(ordinal);
  }
  return nearest[turn % nearest.size()];
}

Placement try_gpu(const Context& context, int device, const MemoryChoice& choice, int turn) {
  const Properties properties = context.properties(device);
  const bool offers_address = (properties.ptr_support & BRAID_NCCL_PTR_CUDA) != 0;
  const bool offers_dmabuf = (properties.ptr_support & BRAID_NCCL_PTR_DMABUF) != 0 && context.net.has("regMrDmaBuf");
  if (!offers_address && !offers_dmabuf) return {"the device does not take GPU memory"};
  if (const std::string level = lower_case(variable("NCCL_NET_GDR_LEVEL"));
      !choice.insists_on_gpu() && (level == "loc" || level == "0"))
    return {"NCCL_NET_GDR_LEVEL turns GPUDirect off"};
  note_step("starting the GPU");
  const host::Gpu* gpu = host::Gpu::find();
  if (gpu == nullptr) return {"neither CUDA nor HIP finds a GPU"};
  if (choice.gpu >= gpu->count())
    throw BadInput(formatted("there is no GPU {}; give --gpu a number below {}", choice.gpu, gpu->count()));

  Placement where{.amd = gpu->vendor() == host::Gpu::Vendor::amd, .takes_address = offers_address};
  where.takes_dmabuf = offers_dmabuf && gpu->dmabuf() && is_on("NCCL_DMABUF_ENABLE", true);
  if (!where.takes_address && !where.takes_dmabuf)
    return {formatted("the device takes GPU memory only as a DMA-BUF, which {}",
                      gpu->dmabuf() ? "NCCL_DMABUF_ENABLE turns off" : "the GPU's driver does not export")};
  where.by_dmabuf = where.takes_dmabuf && !(where.amd && where.takes_address);
  where.by_pcie = gpu->coherent() && properties.force_flush == 1;
  where.ordinal = choice.gpu != MemoryChoice::kNearest ? choice.gpu : nearest_gpu(*gpu, properties.pci_path, turn);
  try {
    where.memory = host::GpuMemory::open(*gpu, where.ordinal);
  } catch (const Error& error) {
    return {formatted("GPU {} cannot be used: {}", where.ordinal, error.what())};
  }
  where.flushes = !where.memory->orders_writes() || properties.force_flush == 1 || is_on("NCCL_NET_FORCE_FLUSH", false);
  return where;
}

}  // namespace

Placement Placement::choose(const Context& context, int device, const MemoryChoice& choice, int turn) {
  if (choice.kind == MemoryChoice::Kind::host) return {"--memory is host"};
  Placement where = try_gpu(context, device, choice, turn);
  require(where.on_gpu() || !choice.insists_on_gpu(), "GPU memory was asked for, but {}; see `braid doctor`",
          where.why_host);
  return where;
}

std::string Placement::description() const {
  return on_gpu() ? formatted("GPU {}, by {}", ordinal, by_dmabuf ? "DMA-BUF" : "address") : "host memory";
}

Region::Region(const Comm& comm, size_t size, Placement where) try
    : placement(std::move(where)),
      pages_(size),
      on_gpu_(placement.memory.get(), size),
      registration_(register_with(comm)) {
} catch (const Error& error) {
  fail("the GPU cannot give or export {} bytes: {}; check its free memory and `dmesg`, or give --memory host", size,
       error.what());
}

Region::Allocation::~Allocation() {
  if (memory != nullptr) memory->free(bytes);
}

Registration Region::register_with(const Comm& comm) const {
  if (!placement.on_gpu()) return {comm, bytes()};
  if (!placement.by_dmabuf) return {comm, on_gpu_.bytes, {.dmabuf = -1}};
  // NCCL closes the descriptor as soon as the call returns.
  const host::GpuMemory::Dmabuf dmabuf = placement.memory->export_dmabuf(on_gpu_.bytes, placement.by_pcie);
  return {comm, on_gpu_.bytes, {dmabuf.fd.get(), dmabuf.offset}};
}

Bytes Region::actual(Bytes within) const {
  return placement.on_gpu() ? on_gpu_.bytes.subspan(within.data() - bytes().data(), within.size()) : within;
}

void Region::store(Bytes within) const {
  if (placement.on_gpu()) placement.memory->store(actual(within).data(), within);
}

void Region::load(Bytes within) const {
  if (placement.on_gpu()) placement.memory->load(within, actual(within).data());
}

}  // namespace braid::cli
