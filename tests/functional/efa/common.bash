# shellcheck shell=bash
# What the tests on the real efa provider share. TEST_LIBFABRICS lists the prefixes of the releases to run on.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset "${!BRAID_@}" "${!FI_@}" "${!EFA_DEVICE_@}" NCCL_TOPO_FILE

skip() {
  echo "SKIP: $*"
  exit 77
}

read -ra libfabrics <<<"${TEST_LIBFABRICS:-}"
[[ -z $TEST_SANITIZER ]] || skip "the emulated EFA device cannot be preloaded ahead of a sanitizer's runtime"
((${#libfabrics[@]} > 0)) || skip "TEST_LIBFABRICS names no libfabric with the efa provider; \`scripts/test efa\` sets it"
(($(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0) <= 1)) ||
  skip "kernel.yama.ptrace_scope keeps the emulated EFA device from other processes' memory"

# with_device LIBFABRIC GENERATION [SETTING...] COMMAND...
with_device() { EFA_DEVICE_GENERATION=$2 "$TEST_SRCDIR/tests/standin/efa/with-device" "$1" env "${@:3}"; }

# At their usual size, filling the provider's queues for each endpoint would take most of the time.
export FI_EFA_TX_SIZE=512 FI_EFA_RX_SIZE=2048
