#!/usr/bin/env bash
# What a message posts, against NCCL's own transport. That takes 3 doorbells, 2 completions and 3 work requests: a
# receive and a clear-to-send write in irecv, and a write with immediate in isend. With adaptive routing a large message
# takes a plain write too. braid adds a receipt for every 64 frames, and one at each visit of its own thread.
# shellcheck source-path=SCRIPTDIR source=../../functional/harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
here=$TEST_BUILDDIR/tests/standin/null_verbs
# A process that is held up must not lose a path.
export BRAID_BACKEND=ib BRAID_PATH_TIMEOUT=100s NCCL_SOCKET_IFNAME=lo NCCL_IBVERBS_LIB=$here/.libs/libibverbs.so
small=plain:64:524288
large=(plain:{524288:524288,524288:1048576,4194304:8388608})

# drive IDLE_PEERS RUN...
drive() { expect 0 timeout 120 "$here/messages" "$TEST_PREFIX/lib/libnccl-net-braid.so" 8192 "$@"; }

# at_most REQUESTS DOORBELLS COMPLETIONS: and a fraction, which leaves room for a run that is held up for seconds.
at_most() {
  echo "figure: $(jq --compact-output . "$work/out")"
  json "all(.send_requests + .receive_requests < $1 + 0.15 and .send_doorbells + .receive_doorbells < $2 + 0.15 and
            .completions < $3 + 0.15)"
}

NULL_VERBS_GPU=1 drive 0 $small
json 'all(.gpu and .receive_requests > 0.9)'
at_most 3 2 2

NULL_VERBS_GPU=1 drive 0 "${large[@]}"
at_most 4 2 2

drive 0 $small
at_most 1 1 0

NULL_VERBS_GPU=1 drive 0 round:64:524288
json 'all(.polls > 0 and .polls < 0.3)'

# The benchmark's driver checks each message, here on colliding routes and one that is slow.
expect 0 env NULL_VERBS_GPU=1 NULL_VERBS_NICS=8 NULL_VERBS_WIRE='1 0.25' \
  "NULL_VERBS_ROCE=$TEST_SRCDIR/tests/standin/null_verbs/sysfs" \
  timeout 120 "$here/rings" "$TEST_PREFIX/lib/libnccl-net-braid.so" 0.2 4 2 1000000 4

# Idle peers add completion queues and frame rings, but the busy one's calls look at no more of them.
NULL_VERBS_GPU=1 drive 300 $small
at_most 3 2 2
json 'all(.polls <= 1.4 * .calls)'
