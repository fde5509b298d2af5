#!/usr/bin/env bash
# The library exports only the ABI tables, needs only the C and C++ runtimes, and works under each of its names.
# shellcheck source-path=SCRIPTDIR source=cli_common.bash
source "$TEST_SRCDIR/tests/functional/cli_common.bash"
export BRAID_NICS=lo
unset NCCL_NET

library=$TEST_PREFIX/lib/libnccl-net-braid.so

expect 0 nm --dynamic --defined-only --format=just-symbols "$library"
[[ $(sort -V "$work/out") == $(printf 'ncclNetPlugin_v%d\n' {6..12}) ]] || fail 'the exports are not the seven tables'

expect 0 readelf --dynamic "$library"
says out 'NEEDED.*\[libc\.so'
runtimes="ld-linux[^.]*|ld64|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+${TEST_SANITIZER:+|asan|ubsan|tsan})"
if grep NEEDED "$work/out" | grep -Ev "\[($runtimes)\.so"; then fail 'it needs more than the runtimes'; fi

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
