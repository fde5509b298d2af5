// One rank of a benchmark. It connects, publishes `ready`, and then sleeps on its standard input. Each line that
// arrives names a round: the rank times every operation at every size and publishes the results under that name.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "harness/workbench.h"

namespace {

using harness::require;

struct Options {
  std::vector<std::string> operations;
  std::vector<size_t> sizes;
  double box_seconds = 0;
};

/// In seconds. This thread only waits for the GPU, whatever the network.
double cpu_of_other_threads() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  };
  return read(CLOCK_PROCESS_CPUTIME_ID) - read(CLOCK_THREAD_CPUTIME_ID);
}

class Timer {
 public:
  Timer(harness::Job& job, const Options& options)
      : options_(options),
        communicator_(job),
        workbench_(communicator_, *std::max_element(options.sizes.begin(), options.sizes.end())),
        scalar_(harness::allocate_on_device(sizeof(double))) {
    // NCCL connects on first use, and here that overlaps with the start of the other transports.
    for (const auto& operation : options.operations) workbench_.check(operation, harness::kFloat, options.sizes[0]);
  }

  nlohmann::json round() {
    auto results = nlohmann::json::array();
    for (const auto& operation : options_.operations) {
      for (const size_t bytes : options_.sizes) {
        workbench_.check(operation, harness::kFloat, bytes);
        workbench_.refill();
        const double cpu_before = cpu_of_other_threads();
        std::vector<double> times = fill_time_box();
        const double cpu = (cpu_of_other_threads() - cpu_before) / static_cast<double>(times.size());
        workbench_.verify();
        std::sort(times.begin(), times.end());
        const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
        results.push_back({{"operation", operation},
                           {"bytes", bytes},
                           {"seconds", median},
                           {"calls", times.size()},
                           {"cpu_seconds", cpu}});
      }
    }
    return results;
  }

 private:
  /// Every rank must make as many calls as the others, so they work in batches and compare clocks between them.
  std::vector<double> fill_time_box() {
    std::vector<double> times;
    largest_among_ranks(0);  // Lines the ranks up.
    for (size_t batch = 3; batch > 0;) {
      for (size_t call = 0; call < batch; ++call) times.push_back(time_one_call());
      const double spent = largest_among_ranks(std::accumulate(times.begin(), times.end(), 0.0));
      // The first calls predict the rest poorly, so a batch grows by a bounded factor.
      const double growth = std::clamp(options_.box_seconds / spent - 1, 0.0, 8.0);
      batch = static_cast<size_t>(growth * static_cast<double>(times.size()));
    }
    return times;
  }

  double time_one_call() {
    const auto start = std::chrono::steady_clock::now();
    workbench_.enqueue();
    require(cudaStreamSynchronize(workbench_.stream()), "cudaStreamSynchronize");
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  double largest_among_ranks(double value) {
    cudaStream_t stream = workbench_.stream();
    void* scalar = scalar_.get();
    require(cudaMemcpyAsync(scalar, &value, sizeof value, cudaMemcpyHostToDevice, stream), "cudaMemcpyAsync");
    require(ncclAllReduce(scalar, scalar, 1, ncclFloat64, ncclMax, communicator_.get(), stream), "ncclAllReduce");
    require(cudaMemcpyAsync(&value, scalar, sizeof value, cudaMemcpyDeviceToHost, stream), "cudaMemcpyAsync");
    require(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
    return value;
  }

  const Options& options_;
  harness::Communicator communicator_;
  harness::Workbench workbench_;
  harness::DeviceMemory scalar_;
};

}  // namespace

int main(int argc, char** argv) {
  return harness::run_main([&] {
    Options options;
    CLI::App app("One rank of bench/compare.py.");
    app.add_option("--operations", options.operations)->required()->check(CLI::IsMember(harness::operations()));
    app.add_option("--sizes", options.sizes, "Buffer sizes in bytes")->required();
    app.add_option("--box", options.box_seconds, "Seconds for each operation and size")->required();
    CLI11_PARSE(app, argc, argv);

    harness::Job job;
    Timer timer(job, options);
    const harness::Platform platform = harness::platform();
    job.publish("ready", nlohmann::json{{"gpu", platform.gpu}, {"nccl", platform.nccl_version}}.dump());
    for (std::string name; std::getline(std::cin, name);) job.publish(name, timer.round().dump());
    return 0;
  });
}
