// The back end that RC and MRC share.
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "ib/transport.h"

namespace braid::ib {
namespace {

class VerbsBackend final : public Backend {
 public:
  VerbsBackend(BackendOptions options, Verbs plain, Dialect dialect)
      : options_(std::move(options)),
        plain_(std::move(plain)),
        dialect_(std::move(dialect)),
        found_(std::make_unique<Discovery>(options_, plain_, dialect_)) {
    const Settings& settings = options_.settings;
    // A container image may carry aws-ofi-nccl's settings to any cluster.
    if (settings.mover == "tagged" && !settings.mover_by_alias)
      throw Error(Fault::usage, "BRAID_MOVER=tagged is for libfabric; unset it, or set BRAID_BACKEND=tcp");
    if (settings.eager_bytes > FrameRing::kMostEagerBytes)
      throw Error(Fault::usage, "BRAID_EAGER_SIZE is above {}, the limit on verbs; lower it",
                  FrameRing::kMostEagerBytes);
  }
  ~VerbsBackend() override {
    // A child that closed its parent's devices would close them for the parent too.
    if (::getpid() != process_) std::ignore = found_.release();
  }
  VerbsBackend(const VerbsBackend&) = delete;
  VerbsBackend& operator=(const VerbsBackend&) = delete;

  std::string description() const override {
    std::string text = dialect_.description;
    for (const VerbsNic& each : found_->nics) {
      const char* roce = each.gid.version2 ? "RoCE v2" : "RoCE v1";
      text += formatted(", {} {} GID {} {}", each.nic.name, each.nic.infiniband ? "InfiniBand" : roce, each.gid.index,
                        to_text(each.gid.address));
    }
    return found_->left_out.empty() ? text : formatted("{}; {}", text, fmt::join(found_->left_out, ", "));
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> lines = plain_.warnings;
    lines.insert(lines.end(), found_->warnings.begin(), found_->warnings.end());
    return lines;
  }

  Mover mover() const override { return Mover::write; }
  Protocols protocols() const override { return dialect_.mrc ? kSimple | kLl : kAllProtocols; }

  std::vector<Nic> nics() const override { return described(found_->nics); }
  std::vector<Nic> unplugged_nics() const override { return described(found_->unplugged); }

  std::optional<NicFacts> facts(const Nic& nic) const override { return find(nic).facts; }

  Plan plan(const std::vector<Nic>& device) const override {
    const Settings& settings = options_.settings;
    const bool gpu = std::ranges::all_of(device, [&](const Nic& nic) { return find(nic).facts.reaches_gpu(); });
    Config config = options_.config();
    const bool routed_by_label = !dialect_.mrc && !device.front().infiniband;
    config.paths_differ = routed_by_label ? PathsDiffer::by_route : PathsDiffer::not_at_all;
    config.paths_per_pair = paths_per_pair(settings, routed_by_label);
    config.eager_bytes = gpu ? 0 : settings.eager_bytes.value_or(4 << 10);
    config.frame_bytes = FrameRing::kFrameBytes;
    config.note_ring_bytes = 128 << 10;
    config.gather_time = {};
    config.stripe_bytes = stripe_bytes(settings);
    return {config, static_cast<uint32_t>(settings.chunk_bytes.value_or(128 << 10)), !dialect_.mrc};
  }

  std::unique_ptr<Transport> open_transport(const TransportOptions& opened) override {
    const Identity& identity = opened.identity;
    const int traffic_class = opened.traffic_class;
    constexpr int kHighestLevel = 15;
    if (identity.nics.front().infiniband && traffic_class > kHighestLevel && !options_.settings.ib_level)
      log::warn(
          "the communicator's traffic class is {}, but on InfiniBand it is a service level, and counts as {}; "
          "set it to 0 to 15, or set NCCL_IB_SL",
          traffic_class, traffic_class & kHighestLevel);
    std::vector<VerbsNic*> chosen;
    chosen.reserve(identity.nics.size());
    for (const Nic& nic : identity.nics) chosen.push_back(&find(nic));
    return std::make_unique<VerbsTransport>(options_, dialect_.mrc, std::move(chosen), opened);
  }

 private:
  static std::vector<Nic> described(const std::list<VerbsNic>& ports) {
    std::vector<Nic> nics;
    nics.reserve(ports.size());
    for (const VerbsNic& each : ports) nics.push_back(each.nic);
    return nics;
  }

  VerbsNic& find(const Nic& nic) const {
    return *std::ranges::find(nic.unplugged ? found_->unplugged : found_->nics, nic.name,
                              [](const VerbsNic& each) { return each.nic.name; });
  }

  BackendOptions options_;
  Verbs plain_;
  Dialect dialect_;
  std::unique_ptr<Discovery> found_;
  pid_t process_ = ::getpid();
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendOptions& options, const Verbs& plain, Dialect dialect) {
  log::set_sink(options.log);
  return std::make_unique<VerbsBackend>(options, plain, std::move(dialect));
}

}  // namespace braid::ib
