#pragma once

namespace braid::cli {

/// What `--memory` and `--gpu` say.
struct MemoryChoice {
  enum class Kind { automatic, host, gpu };
  static constexpr int kNearest = -1;

  Kind kind = Kind::automatic;
  int gpu = kNearest;

  bool insists_on_gpu() const { return kind == Kind::gpu || (kind == Kind::automatic && gpu != kNearest); }
};

}  // namespace braid::cli
