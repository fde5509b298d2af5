#!/usr/bin/env bash
# What a job script for aws-ofi-nccl says works on braid.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset "${!BRAID_@}" "${!FI_@}" "${!OFI_NCCL_@}" NCCL_NET NCCL_PROTO NCCL_SOCKET_IFNAME
export BRAID_NICS=lo LD_LIBRARY_PATH=$TEST_PREFIX/lib/braid/default${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
cd "$work" || exit
check=("$braid" check --timeout 60 --plugin libnccl-net-ofi.so)

# named WANTED NAME ABI: the command reads the name before init.
named() {
  expect 0 env NCCL_NET="$1" "${check[@]}" --abi "$3" --case table --json
  json ".name == \"$2\""
}
named 'aws libFabric' 'AWS Libfabric' 6
named LIBFABRIC Libfabric 10
named ofi OFI 12
named 'OFI ' braid 12
named Socket braid 12

export NCCL_NET='AWS Libfabric' OFI_NCCL_PROTOCOL=SENDRECV OFI_NCCL_CQ_SIZE=1 OFI_NCCL_MIN_STRIPE_SIZE=1
expect 0 "${check[@]}" --abi 12 --case contexts --verbose
says err 'braid does not use: OFI_NCCL_CQ_SIZE, OFI_NCCL_MIN_STRIPE_SIZE$'
[[ $(grep -c 'does not use' "$work/err") == 1 ]] || fail 'two communicators listed the unused settings twice'
never_says err '^plugin warning|set by braid'

export NCCL_CONF_FILE=$work/nccl.conf
echo OFI_NCCL_DISABLE_DMABUF=true >"$NCCL_CONF_FILE"
expect 0 "$braid" info
says out '^  BRAID_MOVER +tagged +environment, as OFI_NCCL_PROTOCOL$'
says out "^  BRAID_DMABUF +0 +$NCCL_CONF_FILE:1, as OFI_NCCL_DISABLE_DMABUF$"
says out '^  Network settings .* not use: OFI_NCCL_CQ_SIZE, OFI_NCCL_MIN_STRIPE_SIZE$'
says out '^  Protocols .*: LL, LL128, Simple\.$'

expect 0 env BRAID_MOVER=write NCCL_PROTO=^ll "$braid" info --json
json '.settings.BRAID_MOVER | .value == "write" and .alias == null'
json '.settings.BRAID_DMABUF.alias == "OFI_NCCL_DISABLE_DMABUF"'
json '.unused == ["OFI_NCCL_CQ_SIZE", "OFI_NCCL_MIN_STRIPE_SIZE", "OFI_NCCL_PROTOCOL"]'
json '.protocols == ["LL128", "Simple"] and .exports.NCCL_PROTO == null'

echo OFI_NCCL_EAGER_MAX_SIZE=big >"$NCCL_CONF_FILE"
expect 0 "$braid" info
says err "^braid: warning: $NCCL_CONF_FILE:1: OFI_NCCL_EAGER_MAX_SIZE=big is not valid"
