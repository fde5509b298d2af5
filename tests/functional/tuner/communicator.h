// Calls the installed tuner as NCCL does, through any of its tables.
#pragma once

#include <braid/nccl_tuner.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdarg>
#include <cstdlib>

#include "base/format.h"
#include "tuner/rule.h"

namespace braid::test {

class TunedCommunicator {
 public:
  using Costs = std::array<float, 21>;

  /// Rising, so that the library's own choice is the first usable cell.
  static Costs costs_for(tuner::Cells usable) {
    Costs costs{};
    for (size_t cell = 0; cell < costs.size(); ++cell)
      costs[cell] = (usable >> cell & 1) != 0 ? 10.0F + static_cast<float>(cell) : -1;
    return costs;
  }

  /// The warnings of every communicator, a line each.
  static inline std::string warnings;

  explicit TunedCommunicator(int abi, size_t nodes = 2, size_t ranks = 16, const char* name = "libnccl-tuner-braid.so",
                             uint64_t id = 1)
      : abi_(abi),
        library_(::dlopen(formatted("{}/lib/{}", std::getenv("TEST_PREFIX"), name).c_str(), RTLD_NOW)),
        table_(::dlsym(library_, formatted("ncclTunerPlugin_v{}", abi).c_str())) {
    result = abi < 5 ? as<braid_tuner_v2>().init(ranks, nodes, log, &context_)
                     : as<braid_tuner_v5>().init(&context_, id, ranks, nodes, log, nullptr, nullptr);
  }
  TunedCommunicator(const TunedCommunicator&) = delete;
  ~TunedCommunicator() {
    (abi_ < 5 ? as<braid_tuner_v2>().finalize : as<braid_tuner_v5>().finalize)(context_);
    ::dlclose(library_);
  }

  /// What the tuner changed, which is a choice of nothing if it changed nothing. It leaves the table in `costs`.
  tuner::Choice ask(const tuner::Call& call, tuner::Cells usable) {
    const int ops = static_cast<int>(call.pipe_ops);
    const auto has = [&](int algorithm) { return (usable & tuner::cells_for(algorithm, tuner::kAny)) != 0; };
    tuner::Choice choice;
    costs = costs_for(usable);
    if (abi_ == 2)
      result = as<braid_tuner_v2>().get_coll_info(context_, call.collective, call.bytes, has(tuner::kCollnetChain),
                                                  has(tuner::kNvls), ops, &choice.algorithm, &choice.protocol,
                                                  &choice.channels);
    else if (abi_ == 3)
      result = as<braid_tuner_v3>().get_coll_info(context_, call.collective, call.bytes, ops, costs.data(), algorithms,
                                                  3, &choice.channels);
    else
      result = (abi_ == 4 ? as<braid_tuner_v4>().get_coll_info : as<braid_tuner_v5>().get_coll_info)(
          context_, call.collective, call.bytes, ops, costs.data(), algorithms, 3, call.registered, &choice.channels);
    if (const auto cell = static_cast<int>(std::ranges::find(costs, 0.0F) - costs.begin()); cell < 21)
      choice = {cell / 3, cell % 3, choice.channels};
    return choice;
  }

  size_t chunk_for(int collective, int algorithm, int protocol, size_t own) {
    result = as<braid_tuner_v6>().get_chunk_size(context_, collective, 1, algorithm, protocol, 1, &own);
    return own;
  }

  int result = 0;  ///< Of the last call.
  int algorithms = 7;
  Costs costs{};

 private:
  static void log(int level, unsigned long /*flags*/, const char* /*file*/, int /*line*/, const char* format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (level == BRAID_NCCL_LOG_WARN) warnings += std::string(line) + '\n';
  }

  template <class Table>
  const Table& as() const {
    return *static_cast<const Table*>(table_);
  }

  int abi_;
  void* library_;
  const void* table_;
  void* context_ = nullptr;
};

}  // namespace braid::test
