#!/usr/bin/env bash
# What a small message posts, against NCCL's own transport (net_ib/p2p.cc). That takes 3 work requests and 3 doorbells:
# a receive and a clear-to-send write in irecv, and a write with immediate in isend. braid adds a receipt for every 64
# frames when nothing flows the other way.
# shellcheck source-path=SCRIPTDIR source=../../functional/harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
here=$TEST_BUILDDIR/tests/standin/null_verbs
# A process that is held up must not lose a path.
export BRAID_BACKEND=ib BRAID_PATH_TIMEOUT=100s NCCL_SOCKET_IFNAME=lo NCCL_IBVERBS_LIB=$here/.libs/libibverbs.so
small=plain:64:524288

# drive IDLE_PEERS RUN: five times over, because a run that is held up also posts what goes by the clock.
drive() {
  expect 0 timeout 120 "$here/messages" "$TEST_PREFIX/lib/libnccl-net-braid.so" 4096 "$1" "$2" "$2" "$2" "$2" "$2"
}

# in_one_run CONDITION
in_one_run() { json "any($1)"; }

# at_most REQUESTS DOORBELLS
at_most() {
  echo "figure: $(jq --compact-output 'min_by(.send_requests + .receive_requests)' "$work/out")"
  in_one_run ".send_requests + .receive_requests <= $1 and .send_doorbells + .receive_doorbells <= $2"
}

NULL_VERBS_GPU=1 drive 0 $small
in_one_run '.gpu and .receive_requests > 0.9'
# Receives are posted in batches, and a run may end with one of those on each path.
at_most 3.04 2.1

drive 0 $small
at_most 1.02 1.02

# Idle peers add completion queues and frame rings, but the busy one's calls look at no more of them.
NULL_VERBS_GPU=1 drive 300 $small
at_most 3.04 2.1
in_one_run '.polls <= 1.4 * .calls'
