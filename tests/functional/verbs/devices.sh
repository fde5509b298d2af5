#!/usr/bin/env bash
# Which ports, GIDs and back end the settings come to, on hosts that the stand-in NIC poses.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

faces=$TEST_BUILDDIR/tests/standin/verbs/.libs
unset "${!BRAID_@}" "${!NCCL_IB@}" "${!VMRC_@}"
export NCCL_IBVERBS_LIB=$faces/libverbs.so NCCL_SOCKET_IFNAME=lo STANDIN_SYSFS=$work/sys SYSFS_PATH=$work/sys

# on HOST STATUS SETTING...
on() {
  rm -rf "$work/sys"
  expect "$2" env STANDIN_NICS="$1" "${@:3}" "$braid" info --json
}
# picks HOST REGEX SETTING...: the back end describes itself so.
picks() {
  on "$1" 0 "${@:3}"
  json ".network.backend == \"ib\" and any(.backends[]; .name == \"ib\" and (.detail | test(\"$2\")))"
}
# selects HOST DEVICES SETTING...
selects() {
  on "$1" 0 "${@:3}"
  json "[.network.devices[].name] | join(\",\") == \"$2\""
}
# refuses HOST REGEX SETTING...
refuses() {
  on "$1" 2 "${@:3}"
  says err "^braid: .*$2"
}

# warns HOST REGEX SETTING...: it starts, with one warning.
warns() {
  on "$1" 0 "${@:3}"
  json '.warnings | length == 1'
  says err "^braid: warning: .*$2"
}

# GIDs.
picks 'a' 'a RoCE v2 GID 3 198.19.0.1'
picks 'a gids=-,-,-,-,fe80::1,v1/10.0.0.1,-,10.0.0.1; b gids=fe80::2,10.0.1.1' 'a RoCE v2 GID 7 10.0.0.1, b RoCE v2 GID 1 '
picks 'a gids=fe80::1,v1/fd00::1,fd00::1' 'RoCE v2 GID 2 fd00::1'
both='a gids=fe80::1,fd00::1,10.0.0.1,10.9.0.1,fd09::1'
picks "$both" 'GID 2 10.0.0.1'
picks "$both" 'GID 2 10.0.0.1' NCCL_IB_GID_INDEX=-1
picks "$both" 'GID 0 fe80::1' NCCL_IB_GID_INDEX=0
picks "$both" 'GID 1 fd00::1' NCCL_IB_ADDR_FAMILY=af_inet6
picks "$both" 'GID 3 10.9.0.1' NCCL_IB_ADDR_RANGE=10.9.0.0/16
picks "$both" 'GID 4 fd09::1' NCCL_IB_ADDR_RANGE=fd09::/16
picks 'a gids=v1/fe80::1,fe80::1' 'RoCE v2 GID 1 fe80::1'
picks 'a gids=fe80::1; b' 'a has no IP address'
picks 'a link=ib' 'a InfiniBand GID 0' NCCL_IB_GID_INDEX=3
picks 'a link=ib gids=fe80::1,fec0:0:7:1::1' 'a InfiniBand GID 1'
for setting in NCCL_IB_GID_INDEX=9 NCCL_IB_ADDR_RANGE=10.7.0.0/16; do
  picks "$both" 'GID 2 10.0.0.1' "$setting"
  says err "warning: $setting fits no port"
done
picks "$both" 'GID 1 fd00::1' NCCL_IB_ADDR_FAMILY=AF_INET6 NCCL_IB_ADDR_RANGE=10.9.0.0/16
for range in 10.9.0.0 10.9.0.0/33 10.9/16 fd00::/129 10.9.0.0/-1; do
  warns "$both" "NCCL_IB_ADDR_RANGE=$range is not valid" "NCCL_IB_ADDR_RANGE=$range"
done

# Ports.
many='mlx5_1; mlx5_2 port; mlx5_11; mlx5_3 up=0 gids=fe80::3'
selects "$many" mlx5_1,mlx5_2:1,mlx5_2:2,mlx5_11
selects "$many" mlx5_1 NCCL_IB_HCA==mlx5_1
json '.warnings == []'
selects "$many" mlx5_1,mlx5_11 NCCL_IB_HCA=mlx5_1
says err 'warning: NCCL_IB_HCA=mlx5_1 lists prefixes.*NCCL_IB_HCA==mlx5_1'
selects "$many" mlx5_2:1,mlx5_2:2,mlx5_11 'NCCL_IB_HCA=^=mlx5_1'
selects "$many" mlx5_1,mlx5_2:2 NCCL_IB_HCA==mlx5_1:1,mlx5_2:2:0:1
selects "$many" mlx5_1,mlx5_2:1,mlx5_11 NCCL_IB_HCA=mlx5:1
json '.warnings == []'
selects "$many" mlx5_11+mlx5_2:2,mlx5_1 BRAID_NICS=mlx5_11+mlx5_2:2,mlx5_1 NCCL_IB_HCA=mlx5_2
refuses "$many" 'NCCL_IB_HCA=mlx5_3 selects none .* mlx5_1, mlx5_2:1' NCCL_IB_HCA=mlx5_3 BRAID_BACKEND=ib
refuses "$many" 'BRAID_NICS names "mlx5", but .* mlx5_1, ' BRAID_NICS=mlx5
refuses 'a; b link=ib' 'BRAID_NICS joins NICs that cannot work as one' BRAID_NICS=a+b

# A port with no link is a device if it is meant to have one, and another can stand in for it until then.
warns 'a up=0; b rate=200' '/a has no link, and is used once it has one'
json '[.network.devices[] | [.name, .megabits, .standbys[].name]] == [["b", 200000, "a"], ["a", 200000, "b"]]'
selects 'a up=0; b' b 'NCCL_IB_HCA=^a'
selects 'a up=0; b link=ib' b
selects 'a1 link=ib up=0; a2 link=ib' a2
selects 'a1 link=ib up=0; a2 link=ib' a2 NCCL_IB_HCA=a
selects 'a1 link=ib up=0; a2 link=ib' a2,a1 NCCL_IB_HCA=a1,a2
selects 'a up=0 pci=0000:00:01.0/0000:01:00.0; b pci=0000:00:02.0/0000:02:00.0' b STANDIN_ALL=dmabuf=1
json '.warnings == []'
selects 'a pci=r0/0000:01:00.0; b up=0 pci=r0/0000:02:00.0; c pci=r1/0000:03:00.0; d pci=r1/0000:04:00.0' a,c,d,b
json '[.network.devices[0].standbys[].name] == ["c", "d"]'

# Standbys are of the device's kind, reach GPU memory as it does, and are the nearest such.
tree='a pci=r0/s0/0000:01:00.0; b pci=r1/s2/0000:02:00.0; c pci=r0/s1/0000:03:00.0; d link=ib pci=r0/s0/0000:04:00.0'
tree+='; e dmabuf=0 pci=r0/s0/0000:05:00.0; f rate=200 pci=r0/s0/0000:06:00.0'
on "$tree" 0 STANDIN_ALL=dmabuf=1 NCCL_PROTO=^LL128
json '.network.devices[0] | [.standbys[].name] == ["f", "c"] and .gpu_memory == ["DMA-BUF"] and .megabits == 400000'
json '.network.devices[5] | .megabits == 200000 and (.pci_path | endswith("/0000:06:00.0"))'

# While LL128 is allowed, only NICs under the device's own PCI switch may write to the GPU.
switches='a pci=0000:00:01.0/0000:01:00.0; b pci=0000:00:01.0/0000:02:00.0; c pci=0000:00:02.0/0000:03:00.0'
on "$switches" 0 STANDIN_ALL=dmabuf=1
json '[.network.devices[] | [.standbys[].name]] == [["b"], ["a"], []] and .exports == {}'
expect 0 env STANDIN_NICS="$switches" STANDIN_ALL=dmabuf=1 "$braid" info
says out '^  c can have no standby, .* set NCCL_PROTO=\^LL128'
for setting in NCCL_PROTO=Simple BRAID_PROTOCOLS=all STANDIN_ALL=dmabuf=0; do
  on "$switches" 0 STANDIN_ALL=dmabuf=1 "$setting"
  json '.network.devices[2].standbys | length == 2'
done
on "$switches" 0 STANDIN_ALL=dmabuf=1 BRAID_NICS=a+b
json '.protocols | index("LL128") != null'
on "$switches" 0 STANDIN_ALL=dmabuf=1 BRAID_NICS=a+c
json '.protocols == ["LL", "Simple"] and .exports.NCCL_PROTO.value == "^LL128"'

# A bond tells its speed by a call, as sysfs has that of one link.
on 'a rate=200 speed=400' 0
json '.network.devices[0].megabits == 400000'

# On a distribution's own RDMA stack, only the kernel's symbols show that AMD's driver has peer memory.
mkdir -p "$work/proc" "$work/sys/module/amdgpu"
amd=(env STANDIN_NICS=a "LD_LIBRARY_PATH=$TEST_BUILDDIR/tests/standin/gpu/hip/.libs" "$braid" info --json)
printf '0 T ib_register_client\t[ib_core]\n0 r __ksymtab_ib_register_peer_memory_client\n' >"$work/proc/kallsyms"
expect 0 "${amd[@]}"
json '.network.devices[0].gpu_memory == []'
printf '0 t ib_register_peer_memory_client\t[ib_uverbs]\n' >>"$work/proc/kallsyms"
expect 0 "${amd[@]}"
json '.network.devices[0].gpu_memory == ["peer memory"]'
on a 0
json '.network.devices[0].gpu_memory == []'

direct='a dmabuf=1 direct=/devices/pci0009:00/0009:03:00.0'
selects "$direct" a
selects "$direct; b" a,a_dma NCCL_IB_DATA_DIRECT=2 NCCL_IB_HCA==a NCCL_PROTO=Simple
json '[.network.devices[] | .gpu_memory, .standbys] == [["DMA-BUF"], [], ["DMA-BUF", "Data Direct"], []]'
on 'a dmabuf=1 peermem=1 direct=/devices/pci0009:00/0009:03:00.0' 0 BRAID_DMABUF=0
json '.network.devices[0] | (.gpu_memory | length == 1 and . != ["DMA-BUF"]) and (.pci_path | tostring | contains("0009:") | not)'

# NCCL's own default must not cost the spread.
on a 0 NCCL_IB_QPS_PER_CONNECTION=1
json '.network.paths == 8'

# Settings out of range. Only braid's own are refused.
warns a 'NCCL_IB_TIMEOUT=60 is not valid, and counts as 0; .* from 0 to 31' NCCL_IB_TIMEOUT=60
warns a 'NCCL_IB_RETRY_CNT=15 is not valid, and counts as 7; .* from 0 to 7' NCCL_IB_RETRY_CNT=15
json '.settings.NCCL_IB_RETRY_CNT.value == "7" and .unused == []'
warns a 'NCCL_IB_SL=high is not valid, and counts as 0; .* from 0 to 15' NCCL_IB_SL=high
on a 0 NCCL_IB_SPLIT_DATA_ON_QPS=1 NCCL_SOCKET_NTHREADS=2 NCCL_IB_TC=106 NCCL_DEBUG=INFO
json '.unused == ["NCCL_IB_SPLIT_DATA_ON_QPS", "NCCL_SOCKET_NTHREADS"]'
mkdir "$work/lib" && ln -s "$faces/libverbs.so" "$work/lib/libibverbs.so.1"
warns a 'NCCL_IBVERBS_LIB leads to no usable library' NCCL_IBVERBS_LIB="$work/absent.so" BRAID_BACKEND=ib \
  LD_LIBRARY_PATH="$work/lib:$faces" FI_PROVIDER=tcp
warns a 'NCCL_IB_PKEY=32769 is beyond .*index' NCCL_IB_PKEY=0x8001
refuses a 'BRAID_EAGER_SIZE is above 8192' BRAID_EAGER_SIZE=16K
refuses a 'BRAID_MOVER=tagged is for libfabric' BRAID_MOVER=tagged
refuses a 'BRAID_MRC_LIBRARY leads to no usable library: .* lacks mrc_' BRAID_MRC_LIBRARY="$faces/libverbs.so"
refuses a 'VMRC_LIBMRC_SO and VMRC_LIBIBVERBS_SO are not both set' BRAID_MRC_SHIM="$faces/libshim.so"
refuses a 'BRAID_BACKEND=ib is not usable .*NCCL_IB_DISABLE' BRAID_BACKEND=ib NCCL_IB_DISABLE=1

# The contract holds on RC too. Here eager messages and grants both run.
for host in 'a link=ib' 'a dmabuf=1 inline=96'; do
  expect 0 env STANDIN_NICS="$host" "$braid" check --json --timeout 60 --abi 12 --exclude largest
  json '.failed == 0 and .passed > 20'
done

# TCP is taken quietly only when it was asked for.
for setting in NCCL_IB_DISABLE=1 BRAID_NICS=lo BRAID_BACKEND=tcp; do
  on a 0 "$setting"
  json '.network.backend == "tcp" and .warnings == []'
done
on 'a up=0' 0
json '.network.backend == "tcp"'
says err 'warning: .* uses TCP, which is far slower, .*a is down'
warns "$many" 'uses TCP, which is far slower, .*NCCL_IB_HCA=mlx5_3 selects none' NCCL_IB_HCA=mlx5_3
warns a 'uses TCP, which is far slower, .*VMRC_LIBMRC_SO and VMRC_LIBIBVERBS_SO' VMRC_LIBMRC_SO="$faces/libmrc.so"
on 'a mrc=0' 0 BRAID_MRC_LIBRARY="$faces/libmrc.so"
says err 'warning: .* uses TCP, which is far slower, .*a lacks MRC'
