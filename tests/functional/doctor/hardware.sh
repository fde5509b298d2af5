#!/usr/bin/env bash
# The doctor finds each defect that is planted in a system tree, and nothing else.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/doctor/common.bash"
for n in 1 2; do
  rail $n
  roce $n
done
keep
one=class/infiniband/mlx5_1/ports/1 two=class/infiniband/mlx5_2/ports/1 devices=bus/pci/devices
checks=port,speed,gid,mtu,acs,iommu

quiet 'mlx5_2 would use GID 3 \(RoCE v2, 198.19.0.2\)'
json '[.findings[].check] == ["port", "port", "speed", "speed", "gid", "gid", "mtu", "mtu", "acs", "iommu"]'

# A port that is down is a fault unless it may be a spare.
unplug() { put "$1" state='1: DOWN' phys_state='2: Polling'; }
unplug $two
finds 'warning port mlx5_2' 'DOWN, Polling FIX check its cable.*NCCL_IB_HCA'
unplug $two
finds 'fault port mlx5_2' 'switch port$' NCCL_IB_HCA==mlx5_1,mlx5_2:1
unplug $two
finds 'fault port mlx5_2' DOWN BRAID_NICS=mlx5_1+mlx5_2
unplug $two
quiet 'mlx5_1 is up' NCCL_IB_HCA=^mlx5_2
finds 'fault port mlx5_7:1' 'lacks' NCCL_IB_HCA==mlx5_1:1,mlx5_7:1
finds 'warning port mlx5_7' 'lacks' NCCL_IB_HCA=mlx5_1,mlx5_7
unplug $one
unplug $two
finds 'fault port mlx5_1; fault port mlx5_2' DOWN
put $two link_layer=InfiniBand state='2: INIT'
finds 'fault port mlx5_2' 'subnet manager'
finds 'fault port' 'no NIC that the settings select' BRAID_NICS=mlx5_9

put $two rate='100 Gb/sec (1X NDR)'
finds 'warning speed mlx5_2' '100 Gb/s, and mlx5_1, of the same model, 400'
put $two rate='100 Gb/sec (4X EDR)'
put $devices/0000:24:00.0 device=0x1017
quiet 'mlx5_2 runs at 100 Gb/s'
put $devices/0000:24:00.0 current_link_width=8
finds 'warning speed mlx5_2' '32 GT/s x8, of 32 GT/s x16'

rm "$sys/$two/gids/"{2,3}
finds 'warning gid mlx5_2' 'fe80::2.*no router.*FIX give its network interface an IP'
finds 'warning gid mlx5_1; warning gid mlx5_2' 'RoCE v1.*FIX unset NCCL_IB_GID_INDEX=2.*GID 3' NCCL_IB_GID_INDEX=2
checks=gid finds 'fault gid mlx5_1' 'no GID for NCCL_IB_GID_INDEX=4' NCCL_IB_GID_INDEX=4 NCCL_IB_HCA=mlx5_1

put class/net/roce2 mtu=1500
finds 'warning mtu mlx5_2' 'ip link set roce2 mtu 4200'
put class/net/roce2 mtu=4200
finds 'warning mtu mlx5_2' '4200, and mlx5_1, of the same model, 9000'

# Without RDMA, the network interfaces are the ports.
tcp=(BRAID_BACKEND=tcp 'NCCL_SOCKET_IFNAME=roce1,roce2')
put class/net/roce1 operstate=down
finds 'fault port roce1' 'state is down FIX bring it up' "${tcp[@]}"
put class/net/roce1 speed=25000 mtu=1500
finds 'warning speed roce1; warning mtu roce1' '25 Gb/s' "${tcp[@]}"

acs 0000:22:01.0 1d
finds 'fault acs 0000:22:01.0' 'setpci -s 0000:22:01.0'
acs 0000:12:00.0 5d
finds 'warning acs 0000:12:00.0' 'unless the NIC uses ATS'
printf '%256s\x01\x00\x01\x10' '' >"$sys/$devices/0000:12:00.0/config" # A list that leads back to itself.
quiet 'ACS is off on 4 bridges'
put kernel/iommu_groups/23 type=DMA-FQ
finds 'warning iommu' 'for 0000:23:00.0, .*iommu=pt'

# What cannot be read is unknown. Without root, the kernel shows 64 bytes of a bridge.
truncate -s 64 "$sys/$devices/"*/config
finds 'unknown acs' '4 bridges.*as root'
rm "$sys/kernel/iommu_groups/14/type"
finds 'unknown iommu' 0000:14:00.0
rm "$sys/$one/state"
finds 'unknown port mlx5_1' 'cannot be read'
rm "$sys/$one/rate" "$sys/class/net/roce1/mtu"
finds 'unknown speed mlx5_1; unknown mtu mlx5_1' 'cannot be read'
rm "$sys/$one/gid_attrs/types/"{2,3}
finds 'unknown gid mlx5_1' 'network namespace'
finds 'unknown port; unknown speed; unknown gid; unknown mtu; unknown acs; unknown iommu' 'absent or empty' \
  "SYSFS_PATH=$work/hidden"

# A pipe with no writer stands for a driver that never answers.
rm "$sys/$two/state"
mkfifo "$sys/$two/state"
checks=port,gid flags="--timeout $patience" finds 'fault port; unknown gid' 'no progress for .*dmesg' timeout 60

checks=memlock
confined=(prlimit --memlock=65536)
if ((EUID == 0)); then confined=(setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock "${confined[@]}"); fi
finds 'fault memlock' 'limited to 64K.*ulimit -l' "${confined[@]}"
quiet 'TCP locks none' BRAID_BACKEND=tcp "${confined[@]}"
checks=descriptors
finds 'fault descriptors' '256 descriptors.*LimitNOFILE' prlimit --nofile=256
finds 'warning descriptors' 'ulimit -Hn' prlimit --nofile=1024
if (($(ulimit -Hn) >= 4096)); then quiet 'may open 4096' prlimit --nofile=1024:4096; fi

# Names from the system stay text.
mv "$sys/class/infiniband/mlx5_2" "$sys/class/infiniband/"$'a\e[2J\n\xff'
expect 0 "$braid" doctor --only port
says out '^ok +port +a\?\[2J\?'
checks=port quiet 'a\?\[2J'
