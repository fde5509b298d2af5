#!/bin/sh
# Usage: bench/isolate.sh COMMAND...
# Runs the command in a private network namespace whose one NIC is a veth. aws-ofi-nccl needs that for a fair run: on lo
# it picks the slower tcp;ofi_rxm. The bytes still cross loopback, as all ranks have the same address. Needs root.
set -eu

if [ $# -eq 0 ]; then
  echo "usage: $0 COMMAND..." >&2
  exit 2
fi
if [ "$1" != --inside ]; then
  exec unshare --net sh "$0" --inside "$@"
fi
shift

# aws-ofi-nccl fails to start if the name begins with "veth".
ip link add wire0 type veth peer name wire1
ip address add 192.0.2.1/24 dev wire0
for link in lo wire0 wire1; do
  ip link set "$link" up
done
for _ in $(seq 50); do
  ip link show wire0 | grep -q 'state UP' && break
  sleep 0.1
done

export NCCL_SOCKET_IFNAME=wire0
exec sh "$(dirname "$0")/own_sysfs.sh" "$@"
