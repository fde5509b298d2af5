// What the two implementations of Gpu share.
#pragma once

#include <dlfcn.h>

#include <string>

#include "base/error.h"
#include "host/gpu.h"
#include "host/gpu_api.h"

namespace braid::host {

/// A vendor's library, which stays loaded.
struct GpuLibrary {
  std::string file;
  void* handle = nullptr;

  /// Looks in the libraries that it needs, too. Null if the symbol is absent.
  template <class Signature>
  Signature* find(Symbol<Signature> symbol) const {
    return reinterpret_cast<Signature*>(::dlsym(handle, symbol.name));
  }

  template <class Signature>
  Signature* need(Symbol<Signature> symbol) const {
    if (auto* call = find(symbol)) return call;
    throw Error(Fault::system, "it lacks {}", symbol.name);
  }

  template <class Signature, class... Arguments>
  void call(Symbol<Signature> symbol, Arguments... arguments) const {
    if (const int code = need(symbol)(arguments...)) throw Error(Fault::system, "{} gave error {}", symbol.name, code);
  }

  int count_gpus(Symbol<int(int*)> symbol) const {
    int count = 0;
    call(symbol, &count);
    if (count <= 0) throw Error(Fault::system, "it sees no GPU");
    return count;
  }
};

/// These throw an Error that says why the runtime is of no use. Each may succeed once. The result is never
/// destroyed, and owns no memory that unloading this library would lose.
const Gpu* start_cuda(const GpuLibrary& library);
const Gpu* start_hip(const GpuLibrary& library);

}  // namespace braid::host
