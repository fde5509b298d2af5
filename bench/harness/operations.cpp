#include "harness/operations.h"

#include <algorithm>
#include <tuple>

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

/// The elements that one rank sends to another in an all-to-all.
using Count = std::function<size_t(int from, int to)>;

/// What this rank exchanges with one peer. Offsets are in elements.
struct Swap {
  size_t sent;
  size_t from;  ///< In this rank's input.
  size_t to;    ///< In the peer's output.
  size_t received;
  size_t at;  ///< In this rank's output.
};

/// For all-to-alls in a row. Both buffers hold their blocks back to back, by step and then by peer.
std::vector<std::vector<Swap>> lay_out(const Call& c, const std::vector<Count>& steps, Plan& plan) {
  std::vector<size_t> inputs(c.ranks);
  std::vector<size_t> outputs(c.ranks);
  std::vector<std::vector<Swap>> all;
  for (const Count& count : steps) {
    std::vector<Swap>& swaps = all.emplace_back(c.ranks);
    for (int from = 0; from < c.ranks; ++from) {
      for (int to = 0; to < c.ranks; ++to) {
        const size_t elements = count(from, to);
        if (from == c.rank)
          std::tie(swaps[to].sent, swaps[to].from, swaps[to].to) = std::tie(elements, inputs[from], outputs[to]);
        if (to == c.rank) {
          std::tie(swaps[from].received, swaps[from].at) = std::tie(elements, outputs[to]);
          plan.output.push_back({from, inputs[from], elements});
        }
        inputs[from] += elements;
        outputs[to] += elements;
      }
    }
  }
  plan.input_count = inputs[c.rank];
  return all;
}

Plan from_host(const Call& c, const std::vector<Count>& steps) {
  Plan plan{};
  plan.enqueue = [c, all = lay_out(c, steps, plan)] {
    for (const std::vector<Swap>& swaps : all) {
      require(ncclGroupStart(), "ncclGroupStart");
      for (int peer = 0; peer < c.ranks; ++peer) {
        const Swap& swap = swaps[peer];
        require(ncclSend(c.input + swap.from * c.type.bytes, swap.sent, c.type.nccl, peer, c.comm, c.stream),
                "ncclSend");
        require(ncclRecv(c.output + swap.at * c.type.bytes, swap.received, c.type.nccl, peer, c.comm, c.stream),
                "ncclRecv");
      }
      require(ncclGroupEnd(), "ncclGroupEnd");
    }
  };
  return plan;
}

Plan from_kernel(const Call& c, const std::vector<Count>& steps, bool put_to_self) {
  Plan plan{};
  std::vector<std::vector<Exchange::Block>> all;
  for (const std::vector<Swap>& swaps : lay_out(c, steps, plan)) {
    auto& blocks = all.emplace_back();
    for (const Swap& swap : swaps)
      blocks.push_back({swap.from * c.type.bytes, swap.to * c.type.bytes, swap.sent * c.type.bytes});
  }
  plan.enqueue = [=] {
    for (const auto& blocks : all) c.exchange->enqueue(blocks, put_to_self, c.stream);
  };
  return plan;
}

Count even(const Call& c) {
  return [each = share(c)](int /*from*/, int /*to*/) { return each; };
}

Count uneven(const Call& c) {
  return [most = share(c), seed = c.seed, ranks = c.ranks](int from, int to) -> size_t {
    const uint64_t draw = scramble(seed, from * ranks + to);
    if (draw % 8 == 0) return 0;
    return draw % 8 == 1 ? most : draw / 8 % (most + 1);
  };
}

/// Each token goes to its experts in FP8, and their results come back in bf16. Low ranks have the popular experts.
/// A rank has fewer tokens if the buffers could not hold those of all ranks at one of them.
std::vector<Count> dispatch_and_combine(const Call& c) {
  constexpr size_t kMostTokens = 128;
  constexpr size_t kExpertsOfToken = 8;
  const size_t token = 7168 / c.type.bytes;
  const size_t copies =
      std::min(kMostTokens, c.count / (token * kExpertsOfToken * (1 + 2 * c.ranks))) * kExpertsOfToken;
  std::vector routed(c.ranks, std::vector<size_t>(c.ranks));
  for (int from = 0; from < c.ranks; ++from) {
    for (size_t copy = 0; copy < copies; ++copy) {
      // The same routes in every run, so that runs can be compared.
      const uint64_t draw = scramble(from, copy);
      const size_t any = (draw >> 32) % c.ranks;
      routed[from][draw % 4 == 0 ? any / 2 : any] += token;
    }
  }
  return {[routed](int from, int to) { return routed[from][to]; },
          [routed](int from, int to) { return 2 * routed[to][from]; }};
}

Plan all_to_all(const Call& c) { return from_host(c, {even(c)}); }
Plan uneven_all_to_all(const Call& c) { return from_host(c, {uneven(c)}); }
Plan experts(const Call& c) { return from_host(c, dispatch_and_combine(c)); }
Plan device_all_to_all(const Call& c) { return from_kernel(c, {even(c)}, false); }
Plan device_uneven_all_to_all(const Call& c) { return from_kernel(c, {uneven(c)}, true); }
Plan device_experts(const Call& c) { return from_kernel(c, dispatch_and_combine(c), false); }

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
      {"experts", experts},
      {"device-experts", device_experts},
      {"device-all-to-all", device_all_to_all},
      {"device-uneven-all-to-all", device_uneven_all_to_all}};
  return by_name;
}

}  // namespace harness
