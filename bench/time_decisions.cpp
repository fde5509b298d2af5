// Usage: time-decisions TUNER...
// Times the decisions of tuner plugins, ours or anyone's, with 1,000 rules that are all for one collective.
#include <braid/nccl_tuner.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <array>
#include <chrono>
#include <cmath>
#include <random>

#include "base/descriptor.h"
#include "base/error.h"
#include "cli/median.h"
#include "cli/say.h"
#include "tuner/rule.h"

namespace {

using namespace braid;

constexpr int kRules = 1000;
constexpr int kRounds = 15;

uint64_t start_of(int rule) { return static_cast<uint64_t>(std::exp2(8 + rule / 40.0)); }
int channels_of(int rule) { return 2 + rule % 30; }

void name_rules(const Descriptor& file) {
  std::string text;
  for (int i = 0; i < kRules; ++i)
    text += formatted("allreduce,{},{},{},{},{},2,16,-1,-1\n", start_of(i), start_of(i + 1) - 1,
                      tuner::kAlgorithms[i % 2], tuner::kProtocols[i % 3], channels_of(i));
  checked(static_cast<int>(::write(file.get(), text.data(), text.size())), "write the rules");
  ::setenv("NCCL_TUNER_CONFIG_FILE", formatted("/proc/self/fd/{}", file.get()).c_str(), 1);
}

struct Subject {
  explicit Subject(const char* file) : path(file) {
    void* library = ::dlopen(path, RTLD_NOW);
    if (library == nullptr) throw Error(Fault::usage, "{}", ::dlerror());
    table = static_cast<const braid_tuner_v5*>(::dlsym(library, "ncclTunerPlugin_v5"));
    if (table == nullptr) table = static_cast<const braid_tuner_v5*>(::dlsym(library, "ncclTunerPlugin_v6"));
    if (table == nullptr || table->init(&context, 1, 16, 2, ignore, nullptr, nullptr) != BRAID_NCCL_SUCCESS)
      throw Error(Fault::usage, "{} has no table of v5 or v6 that starts", path);
  }

  /// The time includes filling the table of costs.
  void time(const std::vector<std::pair<uint64_t, int>>& calls) {
    const auto start = std::chrono::steady_clock::now();
    for (const auto& [bytes, wanted] : calls) {
      std::array<float, 21> costs{};
      costs.fill(10);
      int channels = 0;
      table->get_coll_info(context, tuner::kAllReduce, bytes, 1, costs.data(), 7, 3, 0, &channels);
      if (channels != wanted) throw Error(Fault::system, "{} decided wrongly at {} bytes", path, bytes);
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    nanoseconds.push_back(took.count() / static_cast<double>(calls.size()));
  }

  static void ignore(int /*level*/, unsigned long /*flags*/, const char* /*file*/, int /*line*/, const char* /*format*/,
                     ...) {}

  const char* path;
  const braid_tuner_v5* table = nullptr;
  void* context = nullptr;
  std::vector<double> nanoseconds;
};

void run(const std::vector<const char*>& paths) {
  if (paths.empty()) throw Error(Fault::usage, "name the tuners' libraries");
  const Descriptor file(checked(::memfd_create("rules", 0), "make a file"));
  name_rules(file);
  std::vector<Subject> subjects(paths.begin(), paths.end());

  // At random, so that no branch can be predicted.
  std::mt19937 random(std::random_device{}());
  std::vector<std::pair<uint64_t, int>> calls(50'000);
  for (auto& call : calls) {
    const auto rule = static_cast<int>(random() % kRules);
    call = {start_of(rule), channels_of(rule)};
  }
  for (int round = 0; round < kRounds; ++round)
    for (Subject& subject : subjects) subject.time(calls);
  for (const Subject& subject : subjects) {
    const auto [least, most] = std::ranges::minmax(subject.nanoseconds);
    cli::say(stdout, "{}: {:.0f} ns ({:.0f} to {:.0f})", subject.path, cli::median_of(subject.nanoseconds), least,
             most);
    subject.table->finalize(subject.context);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "time-decisions: %s\n", error.what());
  return 1;
}
