#!/usr/bin/env bash
# Whole runs on a RoCE node, which the stand-in NIC and GPU runtimes pose.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/doctor/common.bash"
for n in 1 2; do
  rail $n
  roce $n
done
gpus=$TEST_BUILDDIR/tests/standin/gpu
export NCCL_IBVERBS_LIB=$TEST_BUILDDIR/tests/standin/verbs/.libs/libverbs.so STANDIN_SYSFS=$work/standin \
  STANDIN_NICS='mlx5_1; mlx5_2' STANDIN_ALL=dmabuf=1 NCCL_NET_PLUGIN=braid NCCL_NET=braid
export LD_LIBRARY_PATH=$gpus/cuda/.libs:$LD_LIBRARY_PATH

flags=
if ! "$braid" doctor --only memlock,descriptors | grep -q '^0 faults, 0 warnings'; then
  echo 'SKIP: the limits of a healthy node, as this user cannot raise them'
  flags='--exclude memlock,descriptors'
fi
quiet 'device 1 of braid, mlx5_2, sent itself'
json '[.findings[].check] | unique - ["memlock", "descriptors"] ==
  ["acs", "backend", "gid", "gpudirect", "iommu", "loopback", "mtu", "plugin", "port", "settings", "speed", "tuner"]'

checks=plugin flags=
quiet 'default/libnccl-net.so' -u NCCL_NET_PLUGIN "LD_LIBRARY_PATH=$TEST_PREFIX/lib/braid/default$site_path"
quiet '"AWS Libfabric" from' 'NCCL_NET=AWS Libfabric'
flags='--library rccl' finds 'fault plugin braid' 'librccl-net-braid.so.*BRAID_PATHS=0 is not valid' BRAID_PATHS=0
mkdir "$work/other"
cp "$TEST_PREFIX/lib/"{libnccl-net-braid,libbraid-ib}.so "$work/other/"
finds 'warning plugin NCCL_NET_PLUGIN' 'another installation' "LD_LIBRARY_PATH=$work/other$site_path"

checks=backend
finds 'warning backend mlx5_2' 'cannot use it.*/dev/infiniband' STANDIN_NICS=mlx5_1
finds 'fault backend' 'uses TCP, which is far slower.*finds no device.*FIX mend that' STANDIN_NICS=
# As in NCCL, the usual library stands in for it.
finds 'fault backend' 'libibverbs.so.1 finds no device' NCCL_IBVERBS_LIB=libabsent.so
others=$(awk -F '[: ]+' 'NR > 2 { sub(/^ +/, ""); if ($1 != "lo") printf "%s,", $1 }' /proc/net/dev)
finds 'fault backend lo' 'no other node can reach' "NCCL_SOCKET_IFNAME=^=$others"
finds 'warning backend NCCL_IB_DISABLE' 'far slower' NCCL_IB_DISABLE=1
mkdir "$work/other/bin" "$work/other/lib"
cp "$braid" "$work/other/bin/"
braid=$work/other/bin/braid finds 'fault backend' 'no usable back end.*libbraid-tcp.so.* FIX install what is missing'
checks=loopback finds 'fault loopback mlx5_1; fault loopback mlx5_2' 'cannot register' STANDIN_ALL=memlock=65536

checks=gpudirect
export NCCL_IB_HCA=mlx5_1
lacking='fault gpudirect mlx5_1'
quiet 'by DMA-BUF'
finds "$lacking" 'NIC takes no DMA-BUF FIX run .modprobe nvidia-peermem' STANDIN_ALL=dmabuf=0
finds "$lacking" 'exports no DMA-BUF.*open kernel modules' STANDIN_GPU=dmabuf=0
finds "$lacking" 'set BRAID_DMABUF=1' BRAID_DMABUF=0
finds "$lacking" 'set NCCL_DMABUF_ENABLE=1' NCCL_DMABUF_ENABLE=0
finds 'warning gpudirect NCCL_NET_GDR_LEVEL' 'turns GPUDirect off' NCCL_NET_GDR_LEVEL=LOC
finds 'unknown gpudirect mlx5_1' 'no GPU runtime' STANDIN_GPU=count=0 "LD_LIBRARY_PATH=$gpus/hip/.libs:$LD_LIBRARY_PATH"
flags='--library rccl' finds 'unknown gpudirect mlx5_1' 'older releases of RCCL'
quiet 'by peer memory' STANDIN_ALL=peermem=1
