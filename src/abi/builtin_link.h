#pragma once

#include <braid/nccl_tuner.h>
#include <dlfcn.h>

#include "abi/caller.h"
#include "tuner/matcher.h"

namespace braid::abi {

/// The net plugin's built-in tuner, as the tuner for rules sees it. It does nothing unless that plugin is loaded, and
/// offers one.
class BuiltinLink {
 public:
  BuiltinLink(size_t ranks, size_t nodes)
      : library_(::dlopen((own_folder() / "libnccl-net-braid.so").c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    if (library_ == nullptr) return;
    const auto* table = static_cast<const braid_tuner_v4*>(::dlsym(library_, "ncclTunerPlugin_v4"));
    if (table != nullptr && table->init(ranks, nodes, nullptr, &context_) == BRAID_NCCL_SUCCESS) table_ = table;
  }
  BuiltinLink(const BuiltinLink&) = delete;
  BuiltinLink& operator=(const BuiltinLink&) = delete;
  ~BuiltinLink() {
    if (table_ != nullptr) table_->finalize(context_);
    if (library_ != nullptr) ::dlclose(library_);
  }

  /// Chooses what a rule has left open.
  void choose(const tuner::Call& call, float* costs, int algorithms, int protocols, int* channels) const {
    if (table_ == nullptr) return;
    int advised = 0;
    table_->get_coll_info(context_, call.collective, call.bytes, 1, costs, algorithms, protocols, 0, &advised);
    if (*channels == 0) *channels = advised;
  }

 private:
  void* library_;
  const braid_tuner_v4* table_ = nullptr;
  void* context_ = nullptr;
};

}  // namespace braid::abi
