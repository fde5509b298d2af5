#!/usr/bin/env bash
# NCCL is kept from LL128 on the stand-in's MRC, where it is not known to be safe.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
faces=$TEST_BUILDDIR/tests/standin/verbs/.libs
unset "${!BRAID_@}" "${!NCCL_IB@}" "${!OFI_NCCL_@}" NCCL_PROTO
export BRAID_BACKEND=mrc BRAID_MRC_LIBRARY=$faces/libmrc.so NCCL_IBVERBS_LIB=$faces/libverbs.so
export NCCL_SOCKET_IFNAME=lo STANDIN_NICS=lo
check=("$braid" check --timeout 60 --verbose)

# What braid has set outlives an unload, and passes its own check.
expect 0 "${check[@]}" --abi 12 --case reload
says err 'set by braid: NCCL_PROTO=\^LL128; from the environment: none$'
expect 0 "$braid" info
says out '^  NCCL_PROTO +\^LL128 +set by braid$'

expect 0 env NCCL_PROTO=simple "${check[@]}" --abi 12 --case order
says err 'set by braid: none; from the environment: NCCL_PROTO=simple$'
expect 0 env NCCL_PROTO=simple "$braid" info --json
json '.protocols == ["Simple"] and .exports == {NCCL_PROTO: {value: "simple", origin: "environment"}}'

unsafe='NCCL_PROTO=Simple;allreduce:LL128'
warning="$unsafe allows LL128, .* on mrc.* has set NCCL_PROTO=Simple;allreduce:LL,Simple; .*BRAID_PROTOCOLS=all"
for abi in 8 12; do
  expect 0 env "$unsafe" "${check[@]}" --abi "$abi" --case order
  says err "^plugin warning: braid: $warning"
done
expect 0 env "$unsafe" "$braid" info
says err "^braid: warning: $warning"
says out '^  NCCL_PROTO .* set by braid$'

expect 0 env "$unsafe" BRAID_PROTOCOLS=all "${check[@]}" --abi 12 --case order
expect 0 env BRAID_PROTOCOLS=all "$braid" info --json
json '.protocols == ["LL", "LL128", "Simple"] and .exports == {}'

# A setting of aws-ofi-nccl that verbs cannot follow does not stop the job.
expect 0 env OFI_NCCL_PROTOCOL=SENDRECV "$braid" info
