// Prints what Gpu::find() logs and finds, in a process that has loaded no runtime.
#include <cstdio>

#include "base/log.h"
#include "host/gpu.h"

int main() {
  braid::log::set_sink([](braid::log::Level, const char* line) { std::puts(line); });
  const auto* gpu = braid::host::Gpu::find();
  std::puts(gpu != nullptr ? gpu->description().c_str() : "no GPU");
}
