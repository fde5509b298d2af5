#!/usr/bin/env bash
# The library exports only the ABI tables, needs only the C and C++ runtimes, and works under each of its names.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
export BRAID_NICS=lo
unset NCCL_NET

exports_only "$TEST_PREFIX/lib/libnccl-net-braid.so" ncclGinPlugin_v{11..13} ncclNetPlugin_v{6..12} ncclRmaPlugin_v{13..16} \
  ncclTunerPlugin_v{3..5}

# A copy shows that nothing depends on where the installation was made.
cp -a "$TEST_PREFIX/lib" "$work/moved"
works() {
  expect 0 "$@" --json
  json '.name == "braid" and .passed == (.cases | length) and .passed > 0'
}
works "$braid" check --plugin "$work/moved/librccl-net-braid.so" --case table,log_levels,order
for name in lib{n,r}ccl-net{,-ofi}.so libnccl-net-aws-ofi.so; do
  works env -C "$work" LD_LIBRARY_PATH="$work/moved/braid/default${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
    "$braid" check --abi 12 --plugin "$name" --case table,log_levels,order
done
