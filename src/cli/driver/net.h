// One interface onto every version of the net plugin ABI.
#pragma once

#include <braid/nccl_net.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace braid::cli {

constexpr int kOldestAbi = 6;
constexpr int kNewestAbi = 12;
constexpr size_t kMaxGroup = 8;                       ///< The most buffers that NCCL puts in one receive.
constexpr size_t kLargestMessage = size_t{1} << 30U;  ///< The most that NCCL sends at once.

/// Fields that an older version lacks hold what NCCL would assume.
using Properties = braid_net_properties_v12;

/// One buffer of a send or a receive.
struct Part {
  void* data = nullptr;
  size_t size = 0;
  int tag = 0;
  void* mhandle = nullptr;
};

/// Each call returns the plugin's braid_nccl_result, and drops the arguments that its version lacks.
class Net {
 public:
  /// `table` is the address of ncclNetPlugin_v<version>.
  static std::unique_ptr<Net> adapt(int version, const void* table);
  virtual ~Net() = default;

  virtual int version() const = 0;
  virtual const char* name() const = 0;
  /// Whether the table has a function of this name, in NCCL's spelling, that is not NULL.
  virtual bool has(std::string_view function) const = 0;

  virtual int init(void** context, uint64_t comm_id, braid_net_config* config, braid_nccl_logger logger) = 0;
  virtual int devices(int* count) = 0;
  /// The plugin gets a struct full of `fill` bytes. A write beyond that struct fails the process.
  virtual int get_properties(int device, Properties* properties, unsigned char fill) = 0;
  virtual int listen(void* context, int device, void* handle, void** listen_comm) = 0;
  virtual int connect(void* context, int device, braid_net_config* config, void* handle, void** send_comm,
                      void** device_handle) = 0;
  virtual int accept(void* listen_comm, void** recv_comm, void** device_handle) = 0;
  virtual int reg_mr(void* comm, void* data, size_t size, int type, void** mhandle) = 0;
  virtual int reg_mr_dmabuf(void* comm, void* data, size_t size, uint64_t offset, int fd, void** mhandle) = 0;
  virtual int dereg_mr(void* comm, void* mhandle) = 0;
  virtual int isend(void* send_comm, const Part& part, void** request) = 0;
  virtual int irecv(void* recv_comm, std::span<const Part> parts, void** request) = 0;
  virtual int iflush(void* recv_comm, std::span<const Part> parts, void** request) = 0;
  virtual int test(void* request, int* done, int* sizes) = 0;
  virtual int close_send(void* send_comm) = 0;
  virtual int close_recv(void* recv_comm) = 0;
  virtual int close_listen(void* listen_comm) = 0;
  /// BRAID_NCCL_INVALID_USAGE where the table has no such function.
  virtual int make_vdevice(int* device, std::span<const int> members) = 0;
  /// These two succeed where the version has no such function.
  virtual int finalize(void* context) = 0;
  virtual int set_net_attr(void* context, braid_net_attr* attr) = 0;

  /// How many requests a comm must hold.
  size_t max_requests() const { return version() == 6 ? 8 : BRAID_NET_MAX_REQUESTS; }
};

}  // namespace braid::cli
