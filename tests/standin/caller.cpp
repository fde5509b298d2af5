// Poses as the release of NCCL that STANDIN_NCCL numbers. braid knows its caller by the library that owns the logger.
#include <cstdlib>
#include <string>

#pragma GCC visibility push(default)
extern "C" {

int ncclGetVersion(int* version) {
  const char* text = std::getenv("STANDIN_NCCL");
  *version = text != nullptr ? std::stoi(text) : 0;
  return 0;
}

void standin_logger(int /*level*/, unsigned long /*flags*/, const char* /*file*/, int /*line*/, const char* /*format*/,
                    ...) {}
}
#pragma GCC visibility pop
