// The provider reads /sys/class/net by these two calls, and is shown the interfaces that `with-device` has made.
#include <dlfcn.h>
#include <glob.h>

#include <cstdio>
#include <string_view>

#include "standin/cxi/model.h"

namespace {

constexpr std::string_view kClasses = "/sys/class";

/// Only the provider is misled: other libraries must still find the host's interfaces.
std::string redirected(const char* path, const void* caller) {
  Dl_info library{};
  const bool meant = std::string_view(path).starts_with("/sys/class/net/") && ::dladdr(caller, &library) != 0 &&
                     std::string_view(library.dli_fname).find("libfabric") != std::string_view::npos;
  return meant ? braid::standin::cxi::model().folder + (path + kClasses.size()) : path;
}

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" [[gnu::visibility("default")]] int glob(const char* pattern, int flags, int (*on_error)(const char*, int),
                                                   glob_t* found) {
  static const auto real = next<int(const char*, int, int (*)(const char*, int), glob_t*)>("glob");
  return real(redirected(pattern, __builtin_return_address(0)).c_str(), flags, on_error, found);
}

extern "C" [[gnu::visibility("default")]] FILE* fopen(const char* path, const char* mode) {
  static const auto real = next<FILE*(const char*, const char*)>("fopen");
  return path == nullptr ? real(path, mode) : real(redirected(path, __builtin_return_address(0)).c_str(), mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
