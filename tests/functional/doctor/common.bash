# What the doctor's tests share: a system tree that stands in for /sys, and ways to judge a report.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset "${!BRAID_@}" "${!NCCL_@}" "${!FI_@}" "${!OFI_NCCL_@}" "${!SLINGSHOT_@}" "${!VMRC_@}" "${!HSA_@}"
sys=$work/sys
export SYSFS_PATH=$sys NCCL_CONF_FILE=/dev/null NCCL_SOCKET_IFNAME=lo
site_path=${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH=$TEST_PREFIX/lib$site_path

# For a hang that is planted. The healthy steps before it have the same limit.
patience=${TEST_SANITIZER:+3}
: "${patience:=2}"

# put FOLDER FILE=TEXT...
put() {
  local folder=$sys/$1 pair
  [[ -d $folder ]] || mkdir -p "$folder"
  for pair in "${@:2}"; do echo "${pair#*=}" >"$folder/${pair%%=*}"; done
}

# pci PATH FILE=TEXT...: a device, which `bus/pci/devices` then finds by its id.
pci() {
  put "devices/$1" "${@:2}"
  ln -s /bus/pci "$sys/devices/$1/subsystem"
  ln -s "../../../devices/$1" "$sys/bus/pci/devices/"
}

# acs BRIDGE CONTROL: its extended capabilities are error reporting, and then ACS with this register in hexadecimal.
acs() { printf '%256s\x01\x00\x41\x10\x0d\x00\x01\x00\x7f\x00%b\x00' '' "\\x$2" >"$sys/bus/pci/devices/$1/config"; }

# rail N: a PCIe switch with the GPU 0000:N3:00.0 and the card 0000:N4:00.0, below its ports 0000:N2:00.0 and :01.0.
rail() {
  local root=pci0000:${1}0/0000:${1}0:01.0 id
  local switch=$root/0000:${1}1:00.0
  for id in "$root" "$switch" "$switch/0000:${1}2:0"{0,1}.0; do pci "$id" vendor=0x1000 class=0x060400; done
  pci "$switch/0000:${1}2:00.0/0000:${1}3:00.0" vendor=0x10de class=0x030200
  pci "$switch/0000:${1}2:01.0/0000:${1}4:00.0" vendor=0x15b3 device=0x1021 class=0x020000 \
    {current,max}_link_width=16 {current,max}_link_speed='32.0 GT/s PCIe'
  # Traffic that stays in the switch never meets the root port.
  acs "0000:${1}0:01.0" 1d
  for id in "0000:${1}2:0"{0,1}.0; do acs "$id" 00; done
  for id in "${1}"{3,4}; do
    put "kernel/iommu_groups/$id" type=identity
    ln -s "$sys/kernel/iommu_groups/$id" "$sys/bus/pci/devices/0000:$id:00.0/iommu_group"
  done
}

# roce N: the card of that rail is mlx5_N, over the interface roceN.
roce() {
  local port=class/infiniband/mlx5_$1/ports/1 link_local=fe80:0000:0000:0000:0000:0000:0000:000$1
  local ipv4=0000:0000:0000:0000:0000:ffff:c613:000$1
  put "$port" state='4: ACTIVE' phys_state='5: LinkUp' rate='400 Gb/sec (4X NDR)' link_layer=Ethernet
  put "$port/gids" {0,1}="$link_local" {2,3}="$ipv4" 4=0000:0000:0000:0000:0000:0000:0000:0000
  put "$port/gid_attrs/types" {0,2}='IB/RoCE v1' {1,3}='RoCE v2'
  put "$port/gid_attrs/ndevs" {0,1,2,3}="roce$1"
  put "class/net/roce$1" operstate=up mtu=9000 speed=400000
  ln -s "../../../bus/pci/devices/0000:${1}4:00.0" "$sys/class/infiniband/mlx5_$1/device"
  ln -s "../../../bus/pci/devices/0000:${1}4:00.0" "$sys/class/net/roce$1/device"
}

# `keep` remembers the tree as it is, and each `finds` or `quiet` goes back to that afterwards.
keep() { rm -rf "$work/kept" && cp -a "$sys" "$work/kept"; }
restore() { [[ ! -d $work/kept ]] || { rm -rf "$sys" && cp -a "$work/kept" "$sys"; }; }

# examine STATUS [NAME=VALUE...] [WRAPPER...]: runs the checks in $checks, with the flags in $flags.
examine() {
  local given
  read -ra given <<<"${checks:+--only $checks} ${flags:-}"
  expect "$1" env "${@:2}" "$braid" doctor --json "${given[@]}"
}

# finds 'STATUS CHECK [SUBJECT]; ...' REGEX ...: just these are not ok, each has a fix, and REGEX matches one of them.
finds() {
  examine "$([[ $1 == *fault* ]] && echo 1 || echo 0)" "${@:3}"
  [[ $(jq --arg all "$1" --arg regex "$2" '[.findings[] | select(.status != "ok")] |
    (map([.status, .check, .subject // empty] | join(" ")) | join("; ")) == $all and all(.fix != null) and
    any(.detail + " FIX " + .fix | test($regex))' "$work/out") == true ]] || fail "the findings are not $1, with $2"
  restore
}

# quiet REGEX ...: all is ok, and REGEX matches a finding.
quiet() {
  examine 0 "${@:2}"
  [[ $(jq --arg regex "$1" '.faults + .warnings + .unknown == 0 and all(.findings[]; .status == "ok" and .fix == null)
    and any(.findings[].detail; test($regex))' "$work/out") == true ]] || fail "it is not quiet, with $1"
  restore
}

put bus/pci/devices
put class/net/lo operstate=unknown mtu=65536
