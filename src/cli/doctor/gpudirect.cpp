// Whether each device can reach GPU memory, by peer memory or by DMA-BUF.
#include <cstdlib>

#include "cli/doctor/checks.h"
#include "cli/driver/trail.h"
#include "host/gpu.h"

namespace braid::cli::doctor {
namespace {

constexpr const char* kDmabuf = "NCCL_DMABUF_ENABLE";
constexpr const char* kLevel = "NCCL_NET_GDR_LEVEL";

void check_device(Exam& exam, const host::Device& device, bool verbs, bool amd) {
  const auto add = [&](Verdict verdict, const std::string& text, const std::string& fix) {
    exam.add({Check::gpudirect, verdict, device.name, device.name + " " + text, fix});
  };
  if (device.facts.peer_memory)
    return add(Verdict::ok, verbs ? "reaches GPU memory by peer memory" : "reaches GPU memory through libfabric", "");

  const host::Gpu* gpu = verbs && !device.facts.dmabuf ? nullptr : host::Gpu::find();
  if (gpu == nullptr && (!verbs || device.facts.dmabuf))
    return add(Verdict::unknown, "may or may not reach GPU memory, as no GPU runtime starts here",
               "run the doctor where the job runs, with its GPUs and their driver's library in view");
  const std::string cannot = "cannot reach GPU memory, so data goes through the host, which is far slower: ";
  if (!verbs) return add(Verdict::fault, cannot + "libfabric does not offer it", "load a libfabric built for this GPU");

  const std::string load = amd ? "install ROCm's amdgpu driver with peer memory" : "run `modprobe nvidia-peermem`";
  const auto lacks = [&](const std::string& why, const std::string& other_fix) {
    add(Verdict::fault, cannot + "no peer-memory module is active, and " + why, load + ", or " + other_fix);
  };
  if (*exam.settings.dmabuf == 0) return lacks("a setting turns DMA-BUF off", "set BRAID_DMABUF=1");
  if (!device.facts.dmabuf) return lacks("the NIC takes no DMA-BUF", "use Linux 5.12 and rdma-core 34 or later");
  if (!gpu->dmabuf())
    return lacks("the GPU's driver exports no DMA-BUF", amd ? "update ROCm" : "install NVIDIA's open kernel modules");
  const std::string* enabled = exam.value_of(kDmabuf);
  const bool given = enabled != nullptr && !enabled->empty();
  const std::string enable = formatted("set {}=1", kDmabuf);
  if (given && std::strtoll(enabled->c_str(), nullptr, 0) == 0)
    return lacks(exam.quote(kDmabuf) + " turns DMA-BUF off", enable);
  if (!given && exam.rccl)
    return add(Verdict::unknown, "reaches GPU memory only by DMA-BUF, which older releases of RCCL leave off", enable);
  add(Verdict::ok, "reaches GPU memory by DMA-BUF", "");
}

}  // namespace

void check_gpudirect(Exam& exam, const host::Network* network) try {
  const std::vector<PciGpu> gpus = pci_gpus();
  if (gpus.empty()) return;
  if (network == nullptr)
    return exam.add({Check::gpudirect, Verdict::unknown, "", "no back end opens", "mend that first"});
  const std::string& backend = network->backend_name;
  if (backend == "tcp") return;

  note_step("starting the GPU's runtime");
  for (const host::Device& device : network->devices)
    check_device(exam, device, backend == "ib" || backend == "mrc", gpus[0].amd);
  if (const std::string* level = exam.value_of(kLevel); level != nullptr && (*level == "0" || *level == "LOC"))
    exam.add({Check::gpudirect, Verdict::warning, kLevel, exam.quote(kLevel) + " turns GPUDirect off", "unset it"});
} catch (const Unreadable& error) {
  exam.add({Check::gpudirect, Verdict::unknown, "", error.what(), kHowToRead});
}

}  // namespace braid::cli::doctor
