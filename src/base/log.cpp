#include "base/log.h"

#include <array>
#include <atomic>
#include <cstdio>

#include "base/error.h"
#include "base/shortage.h"
#include "base/text.h"

namespace braid::log {
namespace {

std::atomic<Sink> current_sink = nullptr;

// In front, as NCCL cuts a long line.
std::string with_shortage(std::string line) {
  // The step that failed may have given this many back since.
  constexpr size_t kDescriptors = 32;
  const std::string lack = line.find("raise `ulimit") == std::string::npos ? shortage(kDescriptors) : "";
  return lack.empty() ? std::move(line) : formatted("this process {}: {}", lack, line);
}

}  // namespace

void set_sink(Sink sink) { current_sink = sink; }

Sink sink() { return current_sink; }

void write(Level level, std::string line) {
  if (const Sink to = current_sink) to(level, printable(std::move(line)).c_str());
}

void write(const std::exception& error) noexcept {
  const Sink to = current_sink;
  if (to == nullptr || *error.what() == '\0') return;
  const bool starved = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  if (!starved && despite_no_memory([&] { write(Level::warning, with_shortage(error.what())); })) return;
  std::array<char, 160> line{};
  std::snprintf(line.data(), line.size(), "this process is out of memory; %s", kMemoryAdvice);
  to(Level::warning, line.data());
}

}  // namespace braid::log
