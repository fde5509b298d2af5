#include "base/log.h"

#include <atomic>

#include "base/text.h"

namespace braid::log {
namespace {
std::atomic<Sink> current_sink = nullptr;
}

void set_sink(Sink sink) { current_sink = sink; }

Sink sink() { return current_sink; }

void write(Level level, std::string line) {
  if (const Sink to = current_sink) to(level, printable(std::move(line)).c_str());
}

}  // namespace braid::log
