// One interface onto every one-sided table.
#pragma once

#include <braid/nccl_gin.h>

#include <array>
#include <memory>
#include <span>

#include "cli/driver/net.h"

namespace braid::cli {

struct GinSymbol {
  const char* name;
  int version;
};

constexpr std::array<GinSymbol, 7> kGinSymbols{{{"ncclGinPlugin_v11", 11},
                                                {"ncclGinPlugin_v12", 12},
                                                {"ncclGinPlugin_v13", 13},
                                                {"ncclRmaPlugin_v13", 13},
                                                {"ncclRmaPlugin_v14", 14},
                                                {"ncclRmaPlugin_v15", 15},
                                                {"ncclRmaPlugin_v16", 16}}};

struct Spot {
  void* window = nullptr;
  uint64_t offset = 0;
};

struct Transfer {
  uint32_t rank = 0;
  Spot from;
  Spot to;
  size_t size = 0;
  Spot signal;  ///< A put has one if this names a window.
  uint64_t add = 1;
};

/// One rank's use of a table, with one group and one queue. Each call returns the plugin's braid_nccl_result.
class Gin {
 public:
  static std::unique_ptr<Gin> adapt(int version, const void* table);
  virtual ~Gin() = default;

  virtual int init() = 0;
  virtual int devices(int* count) = 0;
  /// Fills in only the kind of device, the kinds of memory and `max_recvs`.
  virtual int get_properties(int device, Properties* properties) = 0;
  virtual int listen(int device, void* handle) = 0;
  /// Also makes the queue, and closes the listener.
  virtual int connect(std::span<void*> handles, int rank) = 0;
  virtual int reg_mr_sym(void* data, size_t size, int type, uint64_t flags, void** window) = 0;
  virtual int dereg_mr_sym(void* window) = 0;
  virtual int put(const Transfer& transfer, void** request) = 0;
  virtual bool can_get() const = 0;
  virtual int get(const Transfer& transfer, void** request) = 0;
  virtual int flush(uint32_t rank, void* window, void** request) = 0;
  virtual int test(void* request, int* done) = 0;
  virtual int progress() = 0;
  /// False before v13, where NCCL does not ask.
  virtual bool reports_error() = 0;
  virtual int close() = 0;
  virtual int finalize() = 0;
};

}  // namespace braid::cli
