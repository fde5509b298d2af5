#!/usr/bin/env bash
# Runs outages.py in namespaces of its own, so that nothing reaches the machine's network and no process outlives it.
skip() {
  echo "SKIP: $*"
  exit 77
}
[[ -z $TEST_SANITIZER ]] || skip 'so many ranks under a sanitizer would only starve each other'
isolate=(unshare --net --mount --pid --fork --kill-child --mount-proc)
"${isolate[@]}" sh -ec 'unshare --uts true; nsenter --version; cat /proc/1/task/1/children; mount -t sysfs none /sys
  ip link add switch type bridge; ip link add rail0 type veth peer name rail1
  tc qdisc add dev rail0 root tbf rate 1mbit burst 4k latency 1ms' >/dev/null ||
  skip 'cannot make network namespaces with bridges and tbf; that needs root and iproute2'
exec "${isolate[@]}" python3 -B "$TEST_SRCDIR/tests/functional/watching/outages.py"
