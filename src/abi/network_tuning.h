// What braid tells NCCL of the network, beyond the facts of its devices. Inline, as `braid info` shows it.
#pragma once

#include "abi/tuner_guard.h"
#include "host/network.h"

namespace braid::abi {

/// NCCL compares little of this between ranks, so whatever must agree follows from the back end and the settings, and
/// from nothing else of the host.
class NetworkTuning {
 public:
  struct Choice {
    std::string what;
    std::string value;
    std::string reason;
  };

  NetworkTuning() = default;
  /// `no_tuner` says why this process cannot have the built-in tuner, if it cannot.
  NetworkTuning(const host::Network& network, const Settings& settings, bool rccl, std::string_view no_tuner = {}) {
    const std::string net = lower_case(variable("NCCL_NET"));
    if (network.backend_name != "tcp")
      choices.push_back({"everything", "NCCL's own", "its defaults are made for RDMA"});
    else if (rccl)
      choices.push_back({"everything", "RCCL's own", "no measurement supports another choice"});
    else if (net == "ib" || net == "socket")
      choices.push_back({"everything", "NCCL's own", "NCCL_NET names another network"});
    else if (settings.tune == 0)
      choices.push_back({"everything", "NCCL's own", departure = "BRAID_TUNE=0"});
    else
      tune_for_tcp(network, no_tuner);
  }

  /// NCCL reads these after `init`, and only for communicators that span hosts.
  std::vector<Export> export_for_nccl() const {
    if (!exports_) return {};
    return {export_one(kChunkVariable, kChunkBytes)};
  }

  std::vector<Choice> choices;
  /// How many times NCCL is shown the only device. It gives each two channels.
  size_t lanes = 1;
  float latency_us = 0;  ///< Added to that of each device.
  bool builtin_tuner = false;
  bool sets_channels = false;
  /// What has turned the built-in tuner off, or a part of it, if anything has. Ranks compare it.
  std::string departure;

 private:
  static constexpr const char* kChunkVariable = "NCCL_P2P_NET_CHUNKSIZE";
  static constexpr const char* kChunkBytes = "262144";
  static constexpr size_t kLanes = 2;
  /// NCCL gives a faster device enough channels by itself.
  static constexpr int kMostMegabitsWithLanes = 40000;
  static constexpr float kLatencyMicroseconds = 20;

  /// The variable by which the job sets the number of channels, if it does.
  static std::string jobs_channels() {
    for (const char* bound : {"MIN", "MAX"})
      for (const char* name : {"NCHANNELS", "NRINGS", "CTAS"})
        if (std::string full = formatted("NCCL_{}_{}", bound, name); !variable(full.c_str()).empty()) return full;
    return {};
  }

  void tune_for_tcp(const host::Network& network, std::string_view no_tuner) {
    exports_ = true;
    choices.push_back({"send and receive", formatted("by {}", kChunkVariable),
                       "each chunk costs system calls, so NCCL's 128K is too small"});
    // Without the built-in tuner, more channels would slow medium sizes down.
    if (TunerGuard::names_another()) {
      choices.push_back({"collectives", "NCCL's own, or its tuner's", departure = "NCCL_TUNER_PLUGIN is not braid"});
      return;
    }
    if (!no_tuner.empty()) {
      choices.push_back({"collectives", "NCCL's own", departure = no_tuner});
      return;
    }
    builtin_tuner = true;
    choices.push_back({"collectives", "the built-in tuner", "on TCP few large messages beat many small ones"});
    latency_us = kLatencyMicroseconds;
    choices.push_back({"latency", formatted("{} us more", latency_us), "each hop passes through two kernels"});

    if (const std::string given = jobs_channels(); !given.empty()) {
      choices.push_back({"channels", "the job's", given + " is set"});
      departure = "the job sets the channels";
      return;
    }
    sets_channels = true;
    const NicFacts& facts = network.devices.front().facts;
    if (network.devices.size() > 1 || facts.megabits > kMostMegabitsWithLanes ||
        (!facts.pci_path.empty() && facts.megabits != kUnknownMegabits)) {
      choices.push_back({"channels", "NCCL's own", "it knows the speed of each NIC"});
      return;
    }
    // NCCL joins the devices of a host's ranks into one topology, so the number of workers must have no say here.
    lanes = kLanes;
    choices.push_back({"channels", formatted("up to {}", 2 * lanes),
                       "the device may be faster than it says, and a channel moves only about 5 GB/s"});
  }

  bool exports_ = false;
};

}  // namespace braid::abi
