#include "ofi/cxi/provider.h"

#include <rdma/providers/fi_prov.h>

#include "ofi/cxi/matcher.h"
#include "ofi/cxi/settings.h"
#include "ofi/cxi/teardown.h"
#include "ofi/variables.h"

namespace braid::ofi::cxi {
namespace {

// Each send or receive costs 256 bytes of contiguous kernel memory, each completion 128 bytes of pinned memory, and a
// receiving side its overflow buffers. A receive has up to four events: two for its message, and two if it is taken
// back.
constexpr Shape kShapes[] = {{512, 512, 16384}, {2048, 0, 8192}, {512, 1024, 32768}};

// Nothing is promised about the order within 128 bytes, and sites have seen wrong sums with LL128.
constexpr Profile kProfile{
    .name = kName,
    .memory_modes = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
    // For CxiTeardown.
    .capabilities = FI_TAGGED,
    .sends = 2048,
    .receives = 1024,
    .completions = 16384,
    .shapes = kShapes,
    .most_receives = 15360,
    // Each holds one of the 16,384 entries that all processes on the NIC share.
    .frame_receives = 64,
    .matched = FI_MATCH_COMPLETE,
    .fills_after_close = true,
    // The sender takes the refusal for flow control, and aborts when it finds no endpoint to recover with.
    .close_kills_senders = true,
    // It takes a short send off a list twice if software matches it, and crashes.
    .needs_receipts = true,
    .find_matcher = find_matcher,
    // It misreads one before libfabric 2.5, and in any release exports its own.
    .imports_dmabuf = false,
    // Each has three endpoints, and eight ranks must fit the 511 of a NIC with room for MPI.
    .most_transports = 15,
    .failed_domain_lingers = true,
    .protocols = kSimple | kLl,
    .classes = kClasses,
    .class_names = "0 (best effort), 1 (low latency), 2 (bulk data) or 3 (dedicated access)",
    .needed_for_writes = "libfabric 2.5, with FI_CXI_ENABLE_WRITEDATA=1",
    .needed_for_gpus = "a libfabric built for this GPU and, with CUDA, of 2.0 or later and with GDRCopy",
    .no_endpoint_there = "the peer's endpoint is gone, or its VNI is another; compare SLINGSHOT_VNIS",
    .no_endpoint_here =
        "it lacks pinned memory, contiguous kernel memory, or queues within the limits of the job's service; check "
        "`ulimit -l` and `cxi_service list -v`, and FI_LOG_LEVEL=warn says which",
    .no_endpoint_left =
        "a Slingshot NIC has 511 endpoints for all processes, and the job's service may allow fewer, so keep fewer "
        "communicators open",
};

class Cxi final : public Provider {
 public:
  explicit Cxi(const Variables& variables) : Provider(kProfile, variables.exports), variables_(variables) {}

  std::vector<Usage> usages(const Settings& settings) const override {
    return {{nullptr, settings.mover == "write" ? Mover::write : Mover::tagged}};
  }

  // It ignores what kind of memory it is told of. From 1.22 on, only a libfabric with ROCr has this setting.
  bool knows_rocr(const Trial& /*trial*/) const override {
    int value = 0;
    return fi_version() < FI_VERSION(1, 22) || fi_param_get(nullptr, "hmem_rocr_use_dmabuf", &value) != -FI_ENOENT;
  }

  // On GH200 and on AMD's nodes the NIC is not under the GPU's switch, and NCCL would stage data in host memory.
  std::vector<Export> export_for_nccl() const override {
    return {export_one("NCCL_CROSS_NIC", "1"), export_one("NCCL_NET_GDR_LEVEL", "PHB")};
  }

  std::vector<std::string> warnings(const Offer& offer) const override {
    if (!variables_.lacks_monitor || offer.gpu == nullptr) return Provider::warnings(offer);
    return {formatted(
        "{} forbids userfaultfd, and libfabric's usual monitor of registered memory can deadlock with the GPU's "
        "runtime; allow that system call, or export FI_MR_CACHE_MONITOR=kdreg2 if /dev/kdreg2 exists",
        offer.host)};
  }

  size_t most_arrivals(const Offer& offer) const override {
    // It ends the process if the NIC runs out of entries and software may not take over, as when MPI was first.
    constexpr size_t kShareOfEntries = 512;
    if (offer.mover == Mover::tagged)
      return variables_.software_may_match ? Provider::most_arrivals(offer) : kShareOfEntries;
    // Only closing a region ends an aborted write, so that must work too.
    const size_t count = std::strtoul(std::string(exports.value_of("FI_UNIVERSE_SIZE")).c_str(), nullptr, 0);
    if (count < 1024 || !parse_switch(exports.value_of("FI_CXI_MR_MATCH_EVENTS")).value_or(false))
      throw Error(Fault::usage,
                  "BRAID_MOVER=write on cxi needs FI_CXI_MR_MATCH_EVENTS=1 and FI_UNIVERSE_SIZE of 1024 or more; "
                  "export those, or unset it");
    return std::min(count / 2, Provider::most_arrivals(offer));
  }

  void explain_domain_error(int error, const std::string& where) const override {
    if (error != FI_ENOSYS) return;
    throw Error(Fault::system,
                "{} has no VNI, as SLINGSHOT_VNIS does not give it one; start the job with `srun --network=job_vni`, "
                "on one node `--network=single_node_vni`, or under PBS `mpiexec --single-node-vni`",
                where);
  }

  // It registers its overflow buffers with the GPU's runtime, which can deadlock with a running kernel. This
  // capability of the receiving side does nothing else: it is the domain's that lets a receive be in GPU memory.
  void amend(fi_info& info) const override {
    if (variables_.host_register_is_on) info.rx_attr->caps &= ~FI_HMEM;
  }

  bool needs_receipt(size_t length) const override { return length <= variables_.most_eager_bytes; }

  std::unique_ptr<Teardown> make_teardown(std::shared_ptr<NicEndpoints> nic, Drain& drain) const override {
    return std::make_unique<CxiTeardown>(std::move(nic), drain);
  }

 private:
  Variables variables_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const Settings& settings) {
  return std::make_unique<Cxi>(Variables(settings.mover == "write"));
}

}  // namespace braid::ofi::cxi
