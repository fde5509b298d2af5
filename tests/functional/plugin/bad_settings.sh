#!/usr/bin/env bash
# A bad setting or a missing library fails init with one line that names the cause. A misspelt name only warns.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
export BRAID_NICS=lo

start=("$braid" check --abi 12 --case order --verbose)

warns_once() {
  [[ $(grep -c '^plugin warning: ' "$work/err") == 1 ]] || fail 'there is not exactly one warning'
  says err "^plugin warning: braid: .*$1"
}

# refuses RESULT REGEX SETTING...
refuses() {
  expect 1 env "${@:3}" "${start[@]}"
  says out "init returned $1"
  warns_once "$2"
}

while read -r setting message; do
  refuses ncclInvalidUsage "$message" "$setting"
done <<'SETTINGS'
BRAID_NICS=nosuch0        names "nosuch0", but the usable NICs of .* are .*lo
BRAID_NICS=lo+nosuch0     names "nosuch0"
BRAID_NICS=lo,lo          names lo twice
BRAID_PATHS=0             BRAID_PATHS=0 is not valid; .* from 1 to 16
BRAID_PATHS=17            BRAID_PATHS=17 is not valid; .* from 1 to 16
BRAID_PATHS=two           BRAID_PATHS=two is not valid
BRAID_PORTS=30-20         BRAID_PORTS=30-20 is not valid; .* range of ports
BRAID_PORTS=1-65536       BRAID_PORTS=1-65536 is not valid
BRAID_WORKERS=-1          BRAID_WORKERS=-1 is not valid; .* from 0 to
BRAID_WORKERS=1.5         BRAID_WORKERS=1.5 is not valid; set it to a whole number
BRAID_CHUNK_SIZE=1        BRAID_CHUNK_SIZE=1 is not valid; set it to a size
BRAID_PATH_TIMEOUT=3min   BRAID_PATH_TIMEOUT is 180s, which is above BRAID_PEER_TIMEOUT
BRAID_EAGER_SIZE=1M       BRAID_EAGER_SIZE=1M is not valid; set it to a size
BRAID_PEER_TIMEOUT=30     BRAID_PEER_TIMEOUT=30 is not valid; set it to a time with its unit
BRAID_MOVER=read          BRAID_MOVER=read is not valid; set it to one of write, tagged
BRAID_PROTOCOLS=LL        BRAID_PROTOCOLS=LL is not valid; set it to one of safe, all
BRAID_BACKEND=pigeon      BRAID_BACKEND=pigeon is not valid; set it to one of .*tcp
SETTINGS

# Another program's setting costs one warning, and the job starts.
while read -r setting message; do
  expect 0 env -u BRAID_NICS NCCL_SOCKET_IFNAME=lo SYSFS_PATH="$work/nothing" "$setting" "${start[@]}"
  warns_once "$message"
done <<'SETTINGS'
NCCL_IB_RETRY_CNT=13         NCCL_IB_RETRY_CNT=13 is not valid, and counts as 7
NCCL_IB_TIMEOUT=50           NCCL_IB_TIMEOUT=50 is not valid, and counts as 0
NCCL_SOCKET_FAMILY=ipv4      NCCL_SOCKET_FAMILY=ipv4 is not valid, and counts as unset
OFI_NCCL_PROTOCOL=write      OFI_NCCL_PROTOCOL=write is not valid, .* one of RDMA, SENDRECV
NCCL_IB_HCA=mlx5_0           uses TCP, which is far slower, though NCCL_IB_HCA is set
FI_CXI_RX_MATCH_MODE=hybrid  uses TCP, which is far slower, though FI_CXI_RX_MATCH_MODE is set
FI_PROVIDER=efa              uses TCP, which is far slower, though FI_PROVIDER is set
FI_PROVIDER=pigeon           FI_PROVIDER leaves .* no usable provider.*so braid uses TCP
SETTINGS

# The ends of a range are in it.
expect 0 env BRAID_PATHS=16 BRAID_EAGER_SIZE=0 BRAID_CHUNK_SIZE=4K "${start[@]}"
never_says err '^plugin warning'

for slip in BRAID_WORKER:BRAID_WORKERS BRAID_NCIS:BRAID_NICS braid_paths:BRAID_PATHS; do
  expect 0 env "${slip%:*}=2" "${start[@]}"
  warns_once "\"${slip%:*}\" is not a setting.*did you mean ${slip#*:}\?"
done

# The loader stops at a file of the right name that is no library, which stands in for a libfabric that is absent.
mkdir "$work/broken" "$work/alone"
: >"$work/broken/libfabric.so.1"
if [[ -e $TEST_PREFIX/lib/libbraid-ofi.so ]]; then
  refuses ncclInvalidUsage 'libfabric.so.1.*install it' LD_LIBRARY_PATH="$work/broken" BRAID_BACKEND=ofi FI_PROVIDER=tcp
else
  echo "SKIP: a missing libfabric: braid was built without it"
fi
expect 0 env LD_LIBRARY_PATH="$work/broken" FI_PROVIDER=shm "${start[@]}"

cp "$TEST_PREFIX/lib/libnccl-net-braid.so" "$work/alone/"
start+=(--plugin "$work/alone/libnccl-net-braid.so")
refuses ncclSystemError 'no usable back end.*libbraid-tcp.so.*No such file; install braid again'
refuses ncclInvalidUsage 'libbraid-ib.so.*No such file; install the package braid-verbs' BRAID_BACKEND=ib
refuses ncclInvalidUsage 'BRAID_BACKEND=tcp is not usable.*libbraid-tcp.so.*No such file' BRAID_BACKEND=tcp
