#!/usr/bin/env bash
# What a small message posts, against NCCL's own transport (net_ib/p2p.cc). That takes 3 work requests and 3 doorbells:
# a receive and a clear-to-send write in irecv, and a write with immediate in isend. braid adds a receipt for every 64
# frames when nothing flows the other way.
# shellcheck source-path=SCRIPTDIR source=../../functional/harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
here=$TEST_BUILDDIR/tests/standin/null_verbs
export BRAID_BACKEND=ib NCCL_SOCKET_IFNAME=lo NCCL_IBVERBS_LIB=$here/.libs/libnull-verbs.so
drive=(timeout 120 "$here/small-messages" "$TEST_PREFIX/lib/libnccl-net-braid.so" 4096)

# at_most REQUESTS DOORBELLS
at_most() {
  echo "figure: $(<"$work/out")"
  json ".send_requests + .receive_requests <= $1 and .send_doorbells + .receive_doorbells <= $2"
}

expect 0 env NULL_VERBS_GPU=1 "${drive[@]}"
json '.gpu and .receive_requests > 0.9'
# Receives are posted in batches, and a run may end with one of those on each path.
at_most 3.04 2.1

expect 0 "${drive[@]}"
at_most 1.02 1.02

# Idle peers add completion queues and frame rings, but the busy one's calls look at no more of them.
expect 0 env NULL_VERBS_GPU=1 "${drive[@]}" 300
at_most 3.04 2.1
json '.polls <= 1.4 * .calls'
