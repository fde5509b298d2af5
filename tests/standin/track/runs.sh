#!/usr/bin/env bash
# braid on the track: its NICs conform, keep to the wire's speed, and lose what crosses a link that is cut.
# shellcheck source-path=SCRIPTDIR source=../../functional/harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
here=$TEST_BUILDDIR/tests/standin/track
if [[ -n $TEST_SANITIZER ]]; then
  echo "SKIP: the track is for races, which no sanitizer runs"
  exit 77
fi

coproc { exec "$here/track" 2 25; }
read -r -u "${COPROC[0]}" TRACK
export TRACK BRAID_BACKEND=ib BRAID_NICS=track0+track1 NCCL_SOCKET_IFNAME=lo NCCL_IBVERBS_LIB=$here/.libs/libibverbs.so.1

tell() {
  echo "$*" >&"${COPROC[1]}"
  read -r -u "${COPROC[0]}" counts
}

# await WHAT COMMAND...
await() {
  for _ in {1..600}; do
    "${@:2}" && return
    sleep 0.1
  done
  fail "$1"
}

arrived() { jq ".bytes[0][$1] + .bytes[1][$1]" <<<"$counts"; }
has_carried() { tell count && (($(arrived "$1") > $2 + 1000000)); }

# between_hosts ARGUMENT...: starts `braid bench` on hosts 0 and 1.
between_hosts() {
  : >"$work/listener"
  RANK=0 "$braid" bench --timeout 100 --listen 127.0.0.1:0 >"$work/listener" 2>&1 &
  listener=$!
  await 'nobody listens' grep -Eq '127.0.0.1:[1-9]' "$work/listener"
  RANK=1 "$braid" bench --timeout 100 --connect "$(grep -Eom 1 '127.0.0.1:[1-9][0-9]*' "$work/listener")" "$@" \
    >"$work/out" 2>"$work/err" &
  caller=$!
}

for case in short_messages unaligned groups source_reuse abort dead_peer; do
  expect 0 "$braid" check --abi 12 --case $case
done

# Two links at a hundredth of 25 Gb/s carry 0.0625 GB/s. A busy machine can only take from that.
tell slow 0 0 0.01
tell slow 0 1 0.01
between_hosts --sizes 256K --rounds 1 --time 0.1 --json
wait $caller $listener || fail 'the benchmark failed'
json '.plugins[0].sizes[0].gigabytes_per_second.median | . > 0 and . < 0.07'

tell count
NCCL_DEBUG=WARN between_hosts --sizes 256K --rounds 1000 --time 100
trap 'kill $caller $listener; rm -rf "$work"' EXIT
await 'the first NIC carries nothing' has_carried 0 "$(arrived 0)"
tell cut 0 0
at_cut=$(arrived 0)
await 'braid did not see the cut' grep -q 'track0 is down' "$work/err" "$work/listener"
tell count
await 'the second NIC carries nothing' has_carried 1 "$(arrived 1)"
(($(arrived 0) == at_cut)) || fail 'bytes crossed the cut'
tell repair 0 0
await 'the first NIC carries nothing after its repair' has_carried 0 "$at_cut"
kill -0 $caller $listener || fail 'the benchmark failed'
