#include "harness/operations.h"

namespace harness {
namespace {

size_t share(const Call& c) { return (c.count + c.ranks - 1) / c.ranks; }
int root(const Call& c) { return static_cast<int>(c.seed % c.ranks); }

Plan all_reduce(const Call& c) {
  return {c.count, {{Stretch::kSum, 0, c.count}}, [c] {
            require(ncclAllReduce(c.input, c.output, c.count, c.type.nccl, ncclSum, c.comm, c.stream), "ncclAllReduce");
          }};
}

Plan all_gather(const Call& c) {
  Plan plan{.input_count = share(c)};
  for (int peer = 0; peer < c.ranks; ++peer) plan.output.push_back({peer, 0, share(c)});
  plan.enqueue = [c] {
    require(ncclAllGather(c.input, c.output, share(c), c.type.nccl, c.comm, c.stream), "ncclAllGather");
  };
  return plan;
}

Plan reduce_scatter(const Call& c) {
  return {share(c) * c.ranks, {{Stretch::kSum, share(c) * c.rank, share(c)}}, [c] {
            require(ncclReduceScatter(c.input, c.output, share(c), c.type.nccl, ncclSum, c.comm, c.stream),
                    "ncclReduceScatter");
          }};
}

Plan broadcast(const Call& c) {
  return {c.count, {{root(c), 0, c.count}}, [c] {
            require(ncclBroadcast(c.input, c.output, c.count, c.type.nccl, root(c), c.comm, c.stream), "ncclBroadcast");
          }};
}

Plan reduce(const Call& c) {
  return {c.count, {{Stretch::kSum, 0, c.rank == root(c) ? c.count : 0}}, [c] {
            require(ncclReduce(c.input, c.output, c.count, c.type.nccl, ncclSum, root(c), c.comm, c.stream),
                    "ncclReduce");
          }};
}

Plan send_receive(const Call& c) {
  const int next = (c.rank + 1) % c.ranks;
  const int previous = (c.rank + c.ranks - 1) % c.ranks;
  return {c.count, {{previous, 0, c.count}}, [=] {
            require(ncclGroupStart(), "ncclGroupStart");
            require(ncclSend(c.input, c.count, c.type.nccl, next, c.comm, c.stream), "ncclSend");
            require(ncclRecv(c.output, c.count, c.type.nccl, previous, c.comm, c.stream), "ncclRecv");
            require(ncclGroupEnd(), "ncclGroupEnd");
          }};
}

/// Both buffers hold their blocks back to back, in the order of the peers.
template <typename Count>
Plan lay_out(const Call& c, Count count) {
  Plan plan{};
  for (int peer = 0; peer < c.ranks; ++peer) {
    size_t first = 0;
    for (int earlier = 0; earlier < c.rank; ++earlier) first += count(peer, earlier);
    plan.output.push_back({peer, first, count(peer, c.rank)});
    plan.input_count += count(c.rank, peer);
  }
  return plan;
}

template <typename Count>
Plan from_host(const Call& c, Count count) {
  Plan plan = lay_out(c, count);
  plan.enqueue = [c, count] {
    const std::byte* input = c.input;
    std::byte* output = c.output;
    require(ncclGroupStart(), "ncclGroupStart");
    for (int peer = 0; peer < c.ranks; ++peer) {
      require(ncclSend(input, count(c.rank, peer), c.type.nccl, peer, c.comm, c.stream), "ncclSend");
      require(ncclRecv(output, count(peer, c.rank), c.type.nccl, peer, c.comm, c.stream), "ncclRecv");
      input += count(c.rank, peer) * c.type.bytes;
      output += count(peer, c.rank) * c.type.bytes;
    }
    require(ncclGroupEnd(), "ncclGroupEnd");
  };
  return plan;
}

template <typename Count>
Plan from_kernel(const Call& c, Count count, bool put_to_self) {
  Plan plan = lay_out(c, count);
  std::vector<Exchange::Block> blocks;
  size_t from = 0;
  for (int peer = 0; peer < c.ranks; ++peer) {
    size_t to = 0;
    for (int earlier = 0; earlier < c.rank; ++earlier) to += count(earlier, peer) * c.type.bytes;
    from += blocks.emplace_back(Exchange::Block{from, to, count(c.rank, peer) * c.type.bytes}).bytes;
  }
  plan.enqueue = [=] { c.exchange->enqueue(blocks, put_to_self, c.stream); };
  return plan;
}

auto even(const Call& c) {
  return [each = share(c)](int /*from*/, int /*to*/) { return each; };
}

auto uneven(const Call& c) {
  return [most = share(c), seed = c.seed, ranks = c.ranks](int from, int to) -> size_t {
    const uint64_t draw = scramble(seed, from * ranks + to);
    if (draw % 8 == 0) return 0;
    return draw % 8 == 1 ? most : draw / 8 % (most + 1);
  };
}

Plan all_to_all(const Call& c) { return from_host(c, even(c)); }
Plan uneven_all_to_all(const Call& c) { return from_host(c, uneven(c)); }
Plan device_all_to_all(const Call& c) { return from_kernel(c, even(c), false); }
Plan device_uneven_all_to_all(const Call& c) { return from_kernel(c, uneven(c), true); }

}  // namespace

const std::map<std::string, Plan (*)(const Call&)>& operations() {
  static const std::map<std::string, Plan (*)(const Call&)> by_name{
      {"all-reduce", all_reduce},
      {"all-gather", all_gather},
      {"reduce-scatter", reduce_scatter},
      {"broadcast", broadcast},
      {"reduce", reduce},
      {"send-receive", send_receive},
      {"all-to-all", all_to_all},
      {"uneven-all-to-all", uneven_all_to_all},
      {"device-all-to-all", device_all_to_all},
      {"device-uneven-all-to-all", device_uneven_all_to_all}};
  return by_name;
}

}  // namespace harness
