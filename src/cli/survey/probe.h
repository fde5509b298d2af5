// A child process that drives the plugin on one NIC. It sees no other, so no standby can hide a dead one.
#pragma once

#include <atomic>
#include <string>

#include "cli/children.h"
#include "cli/survey/orders.h"

namespace braid::cli::survey {

class Probe {
 public:
  Probe(const std::string& backend, const std::string& nic, bool verbose);

  void give(const Order& order);
  /// Waits for the reply to the last order, within that order's limit. After a failure the probe is spent.
  Reply await();
  bool spent() const { return spent_; }

 private:
  Shared<std::atomic<uint64_t>> bytes_arrived_;
  Servant child_;
  Time given_;
  Duration limit_{};
  bool spent_ = false;
};

}  // namespace braid::cli::survey
