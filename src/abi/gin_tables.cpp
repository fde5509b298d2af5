// The exported one-sided tables. Each adapter is a generic lambda, which takes its parameter types from the field.
#include <tuple>

#include "abi/gin_calls.h"
#include "abi/older_properties.h"

namespace braid::abi::one_sided {
namespace {

// The context that NCCL gives to connect is often another's, so the listener stands for it.
template <class Table, int Version>
constexpr void add_setup(Table& table) {
  table.init = init;
  table.finalize = finalize;
  table.devices = devices;
  if constexpr (Version >= 13)
    table.get_properties = get_properties;
  else
    table.get_properties = get_older_properties<get_properties>;
  if constexpr (Version >= 16)
    table.get_rma_properties = [](void*, braid_rma_properties_v16* properties) -> int {
      *properties = {.signal_flushes_all = false};
      return BRAID_NCCL_SUCCESS;
    };
  table.listen = listen;
  table.close_listen = close_listen;
  if constexpr (Version == 12)
    table.connect = [](void*, void** handles, int ranks, int rank, int queues, int, void* listener, void** group) {
      return connect(handles, ranks, rank, std::max(queues, 1), listener, group);
    };
  else
    table.connect = [](void*, void** handles, int ranks, int rank, void* listener, void** group) {
      return connect(handles, ranks, rank, Version == 11 ? 1 : 0, listener, group);
    };
  table.close_coll = close_coll;

  // In proxy mode the device handle is NCCL's own.
  if constexpr (Version == 11)
    table.create_context = [](void* group, int, int, void** out, void**) { return create_context(group, 1, out); };
  else if constexpr (Version == 12)
    table.create_context = [](void* group, int, int, int, void** out, void**) { return create_context(group, 1, out); };
  else
    table.create_context = [](void* group, auto* config, void** out, auto...) {
      return create_context(group, config->queues, out);
    };
  table.destroy_context = destroy_context;
}

// NCCL mixes up the two handles of a window, so they are the same. Its flag for strict ordering is about signals that
// a NIC writes, and none does.
template <class Table>
constexpr void add_windows(Table& table) {
  table.reg_mr_sym = [](void* group, void* data, size_t size, int type, uint64_t flags, void** window, auto... again) {
    const int result = reg_mr_sym(group, data, size, type, 0, -1, flags, window);
    ((*again = *window), ...);
    return result;
  };
  table.reg_mr_sym_dmabuf = [](void* group, void* data, size_t size, int type, uint64_t offset, int fd, uint64_t flags,
                               void** window, auto... again) {
    const int result = reg_mr_sym(group, data, size, type, offset, fd, flags, window);
    ((*again = *window), ...);
    return result;
  };
  table.dereg_mr_sym = dereg_mr_sym;
}

void** last(auto... arguments) { return std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)); }

// All queues to a peer share one order, and every signal is strong. That is more than is asked. The hint that more
// operations follow is not needed, as those that are posted together leave together anyway.
template <class Table, int Version>
constexpr void add_transfers(Table& table) {
  if constexpr (Version == 11) {
    table.iput = iput;
    table.iput_signal = iput_signal;
  } else if constexpr (Version == 12) {
    table.iput = [](void* group, uint64_t from, void* source, size_t size, uint64_t to, void* target, uint32_t rank,
                    int, void** request) { return iput(group, from, source, size, to, target, rank, request); };
    table.iput_signal = [](void* group, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                           uint32_t rank, uint64_t at, void* signals, uint64_t value, uint32_t op, int,
                           void** request) {
      return iput_signal(group, from, source, size, to, target, rank, at, signals, value, op, request);
    };
  } else {
    // The versions differ only in what comes between these arguments and the request.
    table.iput = [](void* queues, int, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                    uint32_t rank,
                    auto... rest) { return iput(queues, from, source, size, to, target, rank, last(rest...)); };
    table.iput_signal = [](void* queues, int, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                           uint32_t rank, uint64_t at, void* signals, uint64_t value, uint32_t op, auto... rest) {
      return iput_signal(queues, from, source, size, to, target, rank, at, signals, value, op, last(rest...));
    };
    table.iget = [](void* queues, int, uint64_t from, void* source, size_t size, uint64_t to, void* target,
                    uint32_t rank,
                    auto... rest) { return iget(queues, from, source, size, to, target, rank, last(rest...)); };
    table.iflush = iflush;
  }
  table.test = test;
  table.progress = progress;
  table.query_last_error = query_last_error;
}

template <class Table, int Version>
constexpr Table make_table() {
  Table table{.name = "braid"};
  add_setup<Table, Version>(table);
  add_windows(table);
  add_transfers<Table, Version>(table);
  return table;
}

}  // namespace
}  // namespace braid::abi::one_sided

#pragma GCC visibility push(default)
extern "C" {
extern constinit const braid_gin_v11 ncclGinPlugin_v11 = braid::abi::one_sided::make_table<braid_gin_v11, 11>();
extern constinit const braid_gin_v12 ncclGinPlugin_v12 = braid::abi::one_sided::make_table<braid_gin_v12, 12>();
extern constinit const braid_gin_v13 ncclGinPlugin_v13 = braid::abi::one_sided::make_table<braid_gin_v13, 13>();
extern constinit const braid_gin_v13 ncclRmaPlugin_v13 = braid::abi::one_sided::make_table<braid_gin_v13, 13>();
extern constinit const braid_rma_v14 ncclRmaPlugin_v14 = braid::abi::one_sided::make_table<braid_rma_v14, 14>();
extern constinit const braid_rma_v15 ncclRmaPlugin_v15 = braid::abi::one_sided::make_table<braid_rma_v15, 15>();
extern constinit const braid_rma_v16 ncclRmaPlugin_v16 = braid::abi::one_sided::make_table<braid_rma_v16, 16>();
}
#pragma GCC visibility pop
