#!/usr/bin/env bash
# What a job meets around the provider: its fatal settings, GPUs that it was not built for, and hidden PCI switches.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/efa/common.bash"

bench=("$braid" bench --sizes 8 --rounds 1 --time 0.01)
old_kernel=(setarch --uname-2.6)

# survives GENERATION NAME=VALUE [MORE...]: each of the two ranks warns of that setting once.
survives() {
  expect 0 with_device "$libfabric" "$@" "${bench[@]}"
  [[ $(grep -c "${2%%=*}=.* counts as" "$work/err") == 2 ]] || fail "there is not one warning of $2 from each rank"
}

fatal_settings() {
  survives none FI_EFA_USE_DEVICE_RDMA=1
  survives write FI_EFA_USE_DEVICE_RDMA=2
  survives write FI_EFA_MTU_SIZE=8192
  survives write FI_EFA_MTU_SIZE=8192 FI_PROVIDER=tcp BRAID_BACKEND=ofi BRAID_NICS=lo
  survives write FI_EFA_TX_IOV_LIMIT=4
  survives write FI_EFA_RX_IOV_LIMIT=4
  survives write FI_EFA_TX_MIN_CREDITS=0
  # Only some releases abort on these two.
  expect 0 with_device "$libfabric" write FI_EFA_IFACE= "${bench[@]}"
  expect 0 with_device "$libfabric" none FI_EFA_RECVWIN_SIZE=2 EFA_DEVICE_REORDER=30 "${bench[@]}"
  if "${old_kernel[@]}" true; then
    # There it is braid that asks for safety from forks.
    survives write FI_EFA_USE_HUGE_PAGE=1 "${old_kernel[@]}"
    survives write RDMAV_HUGEPAGES_SAFE=1 "${old_kernel[@]}"
    survives write FI_EFA_FORK_SAFE=0 "${old_kernel[@]}"
  else
    echo 'SKIP: setarch cannot play an old kernel here'
  fi

  # Job scripts for AWS set these.
  expect 0 with_device "$libfabric" write FI_EFA_USE_DEVICE_RDMA=1 FI_EFA_FORK_SAFE=1 FI_EFA_USE_HUGE_PAGE=0 \
    BRAID_MOVER=write "${bench[@]}"
  never_says err 'counts as'
  expect 0 with_device "$libfabric" read FI_EFA_USE_DEVICE_RDMA=0 "${bench[@]}"
  never_says err 'counts as'
}

# conda-forge builds libfabric for no GPU. Its shm provider offers GPU memory all the same.
gpus() {
  local vendor
  for vendor in cuda hip; do
    local -x LD_LIBRARY_PATH=$TEST_BUILDDIR/tests/standin/gpu/$vendor/.libs
    expect 0 with_device "$libfabric" write "$braid" info
    says out 'efa +in use .*host memory only'
    says err 'cannot reach GPU memory by efa'
    expect 0 with_device "$libfabric" write FI_PROVIDER=shm BRAID_BACKEND=ofi "$braid" info
    says out 'ofi +in use .*host memory only'
  done
}

# on_instance TYPE [SETTING...]: sets `topology` to the file that NCCL is left with.
on_instance() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  expect 0 with_device "$libfabric" read "${@:2}" bash -c \
    'id=$SYSFS_PATH/devices/virtual/dmi/id && mkdir -p "$id" && echo "$1" >"$id/product_name" && "$2" info' - "$1" "$braid"
  topology=$(sed -n 's/.*NCCL_TOPO_FILE[= ]*\([^ ]*\).*/\1/p' "$work/out")
}

# groups: in `topology`, each socket's number and then the buses and slots under each of its parents of devices.
groups() {
  python3 -c '
import sys, xml.etree.ElementTree as tree
for cpu in tree.parse(sys.argv[1]).getroot():
    for parent in cpu.iter():
        if slots := [device.get("busid")[5:10] for device in parent if len(device) == 0]:
            print(cpu.get("numaid"), parent.get("class", "cpu"), *slots, end="; ")' "$topology"
}

topologies() {
  local type bridge=0x060400
  for type in p4d.24xlarge p4de.24xlarge; do
    on_instance $type
    [[ $(groups) == "0 $bridge 10:1b 10:1c 10:1d; 0 $bridge 20:1b 20:1c 20:1d; 1 $bridge 90:1b 90:1c 90:1d; 1 $bridge a0:1b a0:1c a0:1d; " ]] ||
      fail "on $type, each NIC does not share a switch with its two GPUs"
  done
  on_instance g5.48xlarge
  [[ $(groups) == *"; 1 cpu 00:15 00:1a 00:1b 00:1c 00:1d; " ]] || fail "the NIC is not on the second socket"
  on_instance p4d.24xlarge NCCL_TOPO_FILE=/site/own.xml
  [[ $topology == /site/own.xml ]] || fail "the user's topology was replaced"
  on_instance p5.48xlarge
  [[ -z $topology ]] || fail "an instance that shows its switches was given a topology"
}

# Whole processes, which run libfabric's destructors as they exit with the NIC still gone.
lost_nics() {
  local fault
  for fault in dies hangs; do
    expect 0 with_device "$libfabric" none "EFA_DEVICE_FAULT=efa_0 $fault after 200" BRAID_NICS=efa_0+efa_1 \
      timeout 120 "$braid" bench --sizes 512K --rounds 1 --time 0.1
  done
}

for libfabric in "${libfabrics[@]}"; do
  fatal_settings
  gpus
  topologies
  lost_nics
done
