#include "standin/track/client.h"

#include <sys/prctl.h>

#include <cstdio>

#include "standin/environment.h"

namespace braid::standin::track {
namespace {

std::atomic<Client*> current = nullptr;

Commands& claim_commands() {
  const auto number = shared().processes.claim(::getpid());
  if (!number) fatal("it has no room for another process");
  return shared().processes[*number];
}

}  // namespace

const std::string& folder() {
  static const auto* const value = new std::string(variable("TRACK"));
  return *value;
}

Shared& shared() {
  static auto* const mapped = map_sparse<Shared>(folder() + "/shared");
  if (mapped == nullptr) fatal("TRACK is not what a running track has printed");
  return *mapped;
}

uint32_t own_host() {
  const auto host = std::strtoul(variable("RANK").c_str(), nullptr, 10);
  if (host >= kMostHosts) fatal("RANK must be below " + std::to_string(kMostHosts));
  return static_cast<uint32_t>(host);
}

void fatal(const std::string& what) {
  std::fprintf(stderr, "track: %s\n", what.c_str());
  std::abort();
}

Client& Client::of_this_process() {
  if (Client* known = current.load()) return *known;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (current == nullptr) current = new Client;
  return *current;
}

Client::Client() : commands_(claim_commands()), room_until_(commands_.taken() + kMostCommands) {
  ::pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  // Under Yama only a process's ancestors may reach its memory. This admits all that the launcher has started.
  ::prctl(PR_SET_PTRACER, static_cast<unsigned long>(shared().launcher));
}

uint64_t Client::await(uint64_t count) const {
  for (; commands_.taken() < count; ::sched_yield())
    if (!is_alive(shared().server)) fatal("it has ended");
  return commands_.taken();
}

std::optional<uint32_t> claim_completions(uint32_t size) {
  const auto number = size <= kMostCompletions ? shared().completion_queues.claim(::getpid()) : std::nullopt;
  if (number) shared().completion_queues[*number].reset(size);
  return number;
}

}  // namespace braid::standin::track
