#include "harness/job.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "base/format.h"

namespace harness {
namespace {

std::string from_launcher(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) {
    throw std::runtime_error(
        braid::formatted("{} is not set; start ranks with bench/compare.py or tests/gpu/run", name));
  }
  return value;
}

}  // namespace

Job::Job()
    : rank_(std::stoi(from_launcher("RANK"))),
      ranks_(std::stoi(from_launcher("WORLD_SIZE"))),
      folder_(from_launcher("RENDEZVOUS")) {}

void Job::publish(std::string_view topic, std::string_view contents) const {
  const auto draft = file("draft", rank_);
  if (!(std::ofstream(draft) << contents << std::flush)) throw std::runtime_error("cannot write " + draft.string());
  std::filesystem::rename(draft, file(topic, rank_));
}

std::string Job::from_first_rank(const std::function<std::string()>& make) {
  const std::string topic = next_meeting();
  if (rank_ == 0) publish(topic, make());
  return await(topic, 0);
}

void Job::barrier() {
  const std::string topic = next_meeting();
  publish(topic, "");
  for (int peer = 0; peer < ranks_; ++peer) await(topic, peer);
}

std::filesystem::path Job::file(std::string_view topic, int rank) const {
  return folder_ / braid::formatted("{}.{}", topic, rank);
}

std::string Job::await(std::string_view topic, int rank) const {
  const auto path = file(topic, rank);
  while (!std::filesystem::exists(path)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

std::string Job::next_meeting() { return braid::formatted("meeting-{}", meetings_++); }

int run_main(const std::function<int()>& program) noexcept {
  // NCCL logs to stdout, and a rank that is killed for hanging must not take its last lines with it.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  try {
    return program();
  } catch (const std::exception& error) {
    std::printf("error: %s\n", error.what());
    return 1;
  }
}

}  // namespace harness
