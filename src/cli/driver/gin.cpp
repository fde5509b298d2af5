#include "cli/driver/gin.h"

#include <type_traits>

#include "cli/driver/call.h"
#include "cli/driver/comm.h"
#include "cli/driver/plugin_log.h"

namespace braid::cli {
namespace {

template <class Table, int Version>
class Adapter final : public Gin {
 public:
  explicit Adapter(const void* table) : table_(*static_cast<const Table*>(table)) {}

  int init() override { return call("init", table_.init, &context_, kCommId, plugin_log); }
  int devices(int* count) override { return call("devices", table_.devices, count); }

  int get_properties(int device, Properties* properties) override {
    std::conditional_t<(Version >= 13), braid_net_properties_v12, braid_net_properties_v11> given{};
    const int result = call("getProperties", table_.get_properties, device, &given);
    *properties = {.ptr_support = given.ptr_support, .max_recvs = given.max_recvs, .device_type = given.device_type};
    return result;
  }

  int listen(int device, void* handle) override {
    return call("listen", table_.listen, context_, device, handle, &listener_);
  }

  int connect(std::span<void*> handles, int rank) override {
    const int ranks = static_cast<int>(handles.size());
    int result = 0;
    if constexpr (Version == 12)
      result = call("connect", table_.connect, context_, handles.data(), ranks, rank, 1, 0, listener_, &group_);
    else
      result = call("connect", table_.connect, context_, handles.data(), ranks, rank, listener_, &group_);
    if (result == 0) result = create_queues();
    return result != 0 ? result : call("closeListen", table_.close_listen, listener_);
  }

  int reg_mr_sym(void* data, size_t size, int type, uint64_t flags, void** window) override {
    if constexpr (Version >= 14) {
      return call("regMrSym", table_.reg_mr_sym, group_, data, size, type, flags, window);
    } else {
      void* again = nullptr;
      return call("regMrSym", table_.reg_mr_sym, group_, data, size, type, flags, window, &again);
    }
  }

  int dereg_mr_sym(void* window) override { return call("deregMrSym", table_.dereg_mr_sym, group_, window); }

  int put(const Transfer& transfer, void** request) override {
    const auto [signals, at] = transfer.signal;
    if (signals == nullptr) return post("iput", table_.iput, transfer, request);
    const uint32_t op = transfer.add == 1 ? BRAID_GIN_SIGNAL_INCREMENT : BRAID_GIN_SIGNAL_ADD;
    // An increment must not heed the value.
    const uint64_t value = transfer.add == 1 ? 0 : transfer.add;
    if constexpr (Version >= 14)
      return post("iputSignal", table_.iput_signal, transfer, request, at, signals, value, op, true);
    else
      return post("iputSignal", table_.iput_signal, transfer, request, at, signals, value, op);
  }

  bool can_get() const override {
    if constexpr (Version >= 13) return table_.iget != nullptr && table_.iflush != nullptr;
    return false;
  }

  int get(const Transfer& transfer, void** request) override {
    if constexpr (Version >= 13) return post("iget", table_.iget, transfer, request);
    return BRAID_NCCL_INVALID_USAGE;
  }

  int flush(uint32_t rank, void* window, void** request) override {
    if constexpr (Version >= 13) return call("iflush", table_.iflush, queues_, 0, window, rank, request);
    return BRAID_NCCL_INVALID_USAGE;
  }

  int test(void* request, int* done) override { return call("test", table_.test, group_, request, done); }
  int progress() override { return table_.progress != nullptr ? call("ginProgress", table_.progress, queues_) : 0; }

  bool reports_error() override {
    bool failed = false;
    if (Version >= 13 && table_.query_last_error != nullptr)
      call("queryLastError", table_.query_last_error, queues_, &failed);
    return failed;
  }

  int close() override {
    const int result = Version >= 13 ? call("destroyContext", table_.destroy_context, queues_) : 0;
    return result != 0 ? result : call("closeColl", table_.close_coll, group_);
  }

  int finalize() override { return call("finalize", table_.finalize, context_); }

 private:
  int create_queues() {
    if constexpr (Version >= 14) {
      braid_rma_config_v14 config{.queues = 1, .traffic_class = BRAID_NET_UNSET, .rank_stride = 1};
      return call("createContext", table_.create_context, group_, &config, &queues_);
    } else if constexpr (Version == 13) {
      braid_gin_config_v13 config{.queues = 1, .traffic_class = BRAID_NET_UNSET};
      return call("createContext", table_.create_context, group_, &config, &queues_, nullptr);
    }
    queues_ = group_;
    return 0;
  }

  /// The versions differ in where they take the number of the queue, and in whether they take hints.
  int post(const char* name, auto function, const Transfer& transfer, void** request, auto... signal) {
    const auto& [rank, from, to, size, unused, add] = transfer;
    if constexpr (Version >= 15)
      return call(name, function, queues_, 0, from.offset, from.window, size, to.offset, to.window, rank, signal..., 0,
                  request);
    else if constexpr (Version >= 13)
      return call(name, function, queues_, 0, from.offset, from.window, size, to.offset, to.window, rank, signal...,
                  request);
    else if constexpr (Version == 12)
      return call(name, function, queues_, from.offset, from.window, size, to.offset, to.window, rank, signal..., 0,
                  request);
    else
      return call(name, function, queues_, from.offset, from.window, size, to.offset, to.window, rank, signal...,
                  request);
  }

  const Table& table_;
  void* context_ = nullptr;
  void* listener_ = nullptr;
  void* group_ = nullptr;
  void* queues_ = nullptr;
};

}  // namespace

std::unique_ptr<Gin> Gin::adapt(int version, const void* table) {
  if (version == 11) return std::make_unique<Adapter<braid_gin_v11, 11>>(table);
  if (version == 12) return std::make_unique<Adapter<braid_gin_v12, 12>>(table);
  if (version == 13) return std::make_unique<Adapter<braid_gin_v13, 13>>(table);
  if (version == 14) return std::make_unique<Adapter<braid_rma_v14, 14>>(table);
  if (version == 15) return std::make_unique<Adapter<braid_rma_v15, 15>>(table);
  return std::make_unique<Adapter<braid_rma_v16, 16>>(table);
}

}  // namespace braid::cli
