// A net plugin's library, loaded as NCCL loads it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/driver/gin.h"

namespace braid::cli {

class Plugin {
 public:
  /// Throws BadInput if the file does not load or has no net table.
  explicit Plugin(std::string path);
  ~Plugin();
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;

  /// The ABI versions that it exports, oldest first.
  std::vector<int> versions() const;
  /// Throws BadInput if that version is not exported. The result must not outlive the library.
  std::unique_ptr<Net> net(int version) const;
  /// Null if that table is not exported.
  std::unique_ptr<Gin> gin(const GinSymbol& symbol) const;
  /// Leaves the library loaded until the process ends, as many releases of NCCL do.
  void keep_loaded() { unload_ = false; }

  static bool is_loaded(const std::string& path);

 private:
  const void* table(int version) const;

  std::string path_;
  void* library_ = nullptr;
  bool unload_ = true;
};

}  // namespace braid::cli
