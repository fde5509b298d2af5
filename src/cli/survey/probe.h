// A child process that drives the plugin on one NIC. It sees no other, so no standby can hide a dead one.
#pragma once

#include <algorithm>
#include <atomic>
#include <string>

#include "cli/driver/children.h"
#include "cli/survey/orders.h"

namespace braid::cli::survey {

/// The messages that a receiver has had in one transfer.
struct Arrivals {
  /// Whether the silence at the end of the transfer's time is no more than their pace so far explains.
  bool keep_coming(Time start, Duration limit) const {
    constexpr int kGaps = 4;
    const Duration busy = last.load() - start;
    return messages > 0 &&
           limit - busy < std::max<Duration>(limit / kGaps / kGaps, kGaps * busy / static_cast<int64_t>(messages));
  }

  std::atomic<uint64_t> bytes;
  std::atomic<uint64_t> messages;
  std::atomic<Time> last;
};

class Probe {
 public:
  Probe(const std::string& backend, const std::string& nic, bool verbose);

  void give(const Order& order);
  /// Waits for the reply to the last order, within that order's limit. After a failure the probe is spent.
  Reply await();
  bool spent() const { return spent_; }

 private:
  Shared<Arrivals> arrived_;
  Servant child_;
  Time given_;
  Duration limit_{};
  bool spent_ = false;
};

}  // namespace braid::cli::survey
