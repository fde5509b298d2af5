#!/usr/bin/env bash
# Which back end, mover, protocols and exports the settings come to, on hosts that the stand-in providers pose.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset "${!BRAID_@}" "${!FI_@}" "${!OFI_NCCL_@}" "${!SLINGSHOT_@}" NCCL_PROTO NCCL_CROSS_NIC
export FI_PROVIDER_PATH=$TEST_BUILDDIR/tests/standin/ofi/.libs NCCL_SOCKET_IFNAME=lo
cuda=LD_LIBRARY_PATH=$TEST_BUILDDIR/tests/standin/gpu/cuda/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

mkdir -p "$work/cxi/class/cxi/cxi0" "$work/efa/class/infiniband/efa0/device"
ln -s ../drivers/efa "$work/efa/class/infiniband/efa0/device/driver"

# on cxi|efa NICS STATUS SETTING...
on() { expect "$3" env "SYSFS_PATH=$work/$1" "STANDIN_${1^^}=$2" "${@:4}" "$braid" info --json; }
# picks cxi|efa NICS REGEX PROTOCOLS SETTING...: the back end describes itself so.
picks() {
  on "$1" "$2" 0 "${@:5}"
  json ".network.backend == \"$1\" and any(.backends[]; .name == \"$1\" and (.detail | test(\"$3\")))"
  json ".protocols | join(\",\") == \"$4\""
}
# refuses cxi|efa NICS REGEX SETTING...
refuses() {
  on "$1" "$2" 2 "${@:4}"
  says err "^braid: .*$3"
}

# Slingshot needs no export, and keeps the user's.
picks cxi 'cxi0;cxi1' 'provider cxi, tagged mover, failover' LL,Simple FI_CXI_RX_MATCH_MODE=hardware
json '.warnings == [] and [.network.devices[] | .name, .standbys[].name, .megabits] == ["cxi0", "cxi1", 200000, "cxi1", "cxi0", 200000]'
json '.exports | .FI_CXI_RX_MATCH_MODE == {value: "hardware", origin: "environment"} and
  .FI_CXI_RDZV_THRESHOLD == {value: "0", origin: "braid"} and .NCCL_PROTO.value == "^LL128" and
  (has("FI_CXI_RDZV_PROTO") | not)'
picks cxi 'cxi0 profile=2.5' 'tagged mover' LL,Simple
picks cxi 'cxi0 profile=2.5' 'write mover' LL,Simple BRAID_MOVER=write
picks cxi cxi0 'tagged mover, failover' LL,Simple
picks cxi cxi0 CUDA LL,Simple "$cuda"
refuses cxi cxi0 'BRAID_MOVER=write needs libfabric 2.5' BRAID_MOVER=write
refuses cxi 'cxi0 profile=2.5' 'needs FI_CXI_MR_MATCH_EVENTS=1' BRAID_MOVER=write FI_CXI_MR_MATCH_EVENTS=0
picks cxi 'cxi0 profile=2.5' 'write mover' LL,Simple BRAID_MOVER=write FI_CXI_MR_MATCH_EVENTS=Yes FI_UNIVERSE_SIZE=0x800
picks cxi cxi0 'provider cxi' Simple NCCL_PROTO=LL128,Simple
says err 'warning: .*NCCL_PROTO=LL128,Simple.* LL128'
refuses cxi cxi0 'BRAID_EAGER_SIZE is above 1024' BRAID_EAGER_SIZE=4K

# A missing VNI, and a missing provider, are never a quiet fall to TCP.
refuses cxi 'cxi0 vni=0' 'cxi0 has no VNI.*SLINGSHOT_VNIS.*--network=single_node_vni' BRAID_BACKEND=cxi
picks cxi 'cxi0 vni=0' 'provider cxi' LL,Simple SLINGSHOT_VNIS=7
on cxi 'cxi0 vni=0' 0
says err 'warning: .* uses TCP, which is far slower, .*has no VNI'
on cxi '' 0
says err 'warning: .* uses TCP, which is far slower, .*offers no cxi NIC'
on cxi 'cxi0 vni=0; cxi1' 0
json '[.network.devices[].name] == ["cxi1"]'

# EFA writes only where the NIC does, and allows LL and LL128 only where lines land in order.
picks efa 'efa0 profile=none direct=1' 'provider efa, tagged mover' Simple
picks efa 'efa0 profile=read direct=1 inorder=1' 'provider efa, tagged mover' Simple
picks efa 'efa0 profile=write' 'provider efa, write mover, no failover' Simple
picks efa 'efa0 direct=1' 'provider efa-direct, write mover, failover' Simple
picks efa 'efa0 direct=1 inorder=1' 'provider efa-direct, write mover' LL,LL128,Simple
picks efa 'efa0 direct=1 inorder=1' 'provider efa, write mover' LL,LL128,Simple BRAID_EFA_FABRIC=efa
picks efa 'efa0 direct=1 inorder=1' 'provider efa, tagged mover' Simple OFI_NCCL_PROTOCOL=SENDRECV
refuses efa 'efa0 profile=read' 'BRAID_MOVER=write needs a NIC with RDMA write' BRAID_MOVER=write
on efa 'efa0 profile=read' 0 OFI_NCCL_PROTOCOL=RDMA
json '.network.backend == "efa"'
says err 'warning: OFI_NCCL_PROTOCOL counts as unset'
refuses efa 'efa0 profile=read' 'BRAID_EFA_FABRIC=efa-direct needs' BRAID_EFA_FABRIC=efa-direct
picks efa 'efa0 profile=none' 'host memory only' Simple "$cuda"
says err 'warning: .* cannot reach GPU memory by efa'

# FI_PROVIDER is honoured.
on efa efa0 0 FI_PROVIDER=tcp,net
json '.network.backend == "tcp"'
expect 0 env STANDIN_EFA=efa0 FI_PROVIDER=efa "$braid" info --json
json '.network.backend == "efa"'
refuses efa efa0 'FI_PROVIDER names no provider' BRAID_BACKEND=ofi
