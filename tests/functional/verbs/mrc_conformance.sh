#!/usr/bin/env bash
# braid check passes braid on the stand-in's MRC: by both routes, and under each profile of the vendor's library.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
libraries=$TEST_BUILDDIR/tests/standin/verbs/.libs
export BRAID_BACKEND=mrc BRAID_NICS=lo NCCL_SOCKET_IFNAME=lo STANDIN_NICS=lo

native=("NCCL_IBVERBS_LIB=$libraries/libverbs.so" "BRAID_MRC_LIBRARY=$libraries/libmrc.so")
shim=("BRAID_MRC_SHIM=$libraries/libshim.so" "VMRC_LIBIBVERBS_SO=$libraries/libverbs.so"
  "VMRC_LIBMRC_SO=$libraries/libmrc.so")

# passes WORDS SETTING...: the words describe the NIC, as in standin.h.
passes() {
  local began=$SECONDS
  expect 0 env "STANDIN_ALL=$1" "${@:2}" "$braid" check --json --timeout 60 --abi 12 --exclude largest
  json '.name == "braid" and .failed == 0 and .passed > 20'
  never_says err 'stand-in'
  echo "figure: $(jq .passed "$work/out") passed in $((SECONDS - began)) s"
}

passes '' "${native[@]}"
passes 'masks=microsoft inline=64' "${shim[@]}"
end_here_under_a_sanitizer
passes 'masks=microsoft errors=minus1 version=1.0.0' "${native[@]}"
passes 'immediates=1 mpr=1 mpr_step=1 caps=0 errors=errno' "${native[@]}"
passes 'masks=microsoft immediates=1' "${shim[@]}"
# The library under the shim is too old to be asked for its limit.
passes 'masks=microsoft immediates=1 version=0.9.0' "${shim[@]}"
