// One rank of a test.
#include <CLI/CLI.hpp>
#include <map>

#include "base/format.h"
#include "harness/operations.h"
#include "scenarios.h"

int main(int argc, char** argv) {
  return harness::run_main([&] {
    const std::map<std::string, void (*)(harness::Job&, const scenarios::Options&)> by_name{
        {"sweep", scenarios::sweep},
        {"cycles", scenarios::cycles},
        {"graphs", scenarios::graphs},
        {"wrap", scenarios::wrap},
        {"loop", scenarios::loop},
        {"hang", scenarios::hang},
        {"communicators", scenarios::communicators},
        {"abort", scenarios::abort_beside_another},
        {"one-after-another", scenarios::one_after_another}};

    std::string scenario;
    scenarios::Options options;
    for (const auto& [name, plan] : harness::operations())
      if (!harness::needs_exchange(name) && name != "experts") options.operations.push_back(name);
    CLI::App app("One rank of tests/gpu/run. With no scenario, prints NCCL's version and the GPU's name.");
    app.add_option("scenario", scenario)->check(CLI::IsMember(by_name));
    app.add_option("--operations", options.operations)->check(CLI::IsMember(harness::operations()));
    app.add_option("--largest", options.largest_bytes, "The largest buffer, in bytes");
    app.add_option("--calls", options.calls, "How many calls `wrap` makes");
    app.add_flag("--registered", options.registered, "`loop` registers its buffers with NCCL");
    CLI11_PARSE(app, argc, argv);

    if (scenario.empty()) {
      const harness::Platform platform = harness::platform();
      braid::print_to(stdout, "{} {}\n", platform.nccl_version, platform.gpu);
    } else {
      harness::Job job;
      by_name.at(scenario)(job, options);
    }
    return 0;
  });
}
