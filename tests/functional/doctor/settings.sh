#!/usr/bin/env bash
# Settings that are misspelt, out of range or at odds; and the doctor's own flags.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/doctor/common.bash"
checks=settings

quiet 'nothing is amiss' NCCL_IB_SL=1 NCCL_GIN_PLUGIN=none NCCL_NET_GDR_READ=1 NCCL_NVB_DISABLE=1 \
  NCCL_ROOT=/opt RCCL_IB_HCA=x
finds 'warning settings' 'BRAID_PATH.*FIX did you mean BRAID_PATHS' BRAID_PATH=2
finds 'warning settings NCCL_IB_HAC; warning settings NCCL_SOCKET_IF_NAMES; warning settings nccl_net_plugin' \
  'misspelt NCCL_NET_PLUGIN' NCCL_IB_HAC=a NCCL_SOCKET_IF_NAMES=b nccl_net_plugin=c
finds 'fault settings; fault settings' 'BRAID_PATHS=17 is not valid FIX .* from 1 to 16' BRAID_PATHS=17 BRAID_GIN=2
finds 'warning settings' 'NCCL_IB_RETRY_CNT=15 is not valid, and counts as 7 FIX .* from 0 to 7' NCCL_IB_RETRY_CNT=15
quiet 'repeat a packet after 4.29 s, and give up after 34.4 s' NCCL_IB_TIMEOUT=20
finds 'warning settings NCCL_IB_TIMEOUT' 'after 1.64e-05 s' NCCL_IB_TIMEOUT=2
finds 'warning settings NCCL_IB_TIMEOUT' 'for ever' NCCL_IB_TIMEOUT=0
finds 'warning settings NCCL_IB_TIMEOUT' 'beyond BRAID_PEER_TIMEOUT' NCCL_IB_TIMEOUT=31
finds 'warning settings NCCL_IB_HCA' 'no effect beside BRAID_NICS' NCCL_IB_HCA=a BRAID_NICS=b
quiet 'nothing is amiss' NCCL_IB_GID_INDEX=-1 NCCL_IB_ADDR_FAMILY=AF_INET
finds 'fault settings BRAID_TRACE' 'cannot write in /dev/null' BRAID_TRACE=/dev/null/traces
checks=settings,loopback quiet 'intact' "BRAID_TRACE=$work/traces/new"
[[ ! -e $work/traces ]] || fail 'the doctor left a trace'
checks=port finds 'fault port eth9' 'names eth9, which this node lacks' NCCL_SOCKET_IFNAME==lo,eth9
checks=port quiet 'lo is up' NCCL_SOCKET_IFNAME=lo,eth9
for sign in NCCL_IB_HCA=mlx5_0 FI_CXI_DEFAULT_CQ_SIZE=131072; do
  checks=backend finds 'fault backend' "uses TCP.* ${sign%=*} is set" "$sign"
done
checks=backend finds 'fault backend' 'above BRAID_PEER_TIMEOUT' BRAID_PATH_TIMEOUT=10s BRAID_PEER_TIMEOUT=5s

export NCCL_CONF_FILE=$work/nccl.conf
printf '\xEF\xBB\xBF# A comment\r\n\r\nBRAID_PATHS="2" \r\n' >"$NCCL_CONF_FILE"
quiet 'nothing is amiss in the environment or .*nccl.conf'
printf '%s\n' BRAID_PATHS=0 'export NCCL_NET=braid' >"$NCCL_CONF_FILE"
finds 'fault settings; warning settings' 'nccl.conf:2: .*export.* FIX remove it'
finds 'fault settings' 'not a regular file' "NCCL_CONF_FILE=$work"

expect 1 "$braid" doctor --only Settings,acs --exclude acs
says out '^FAULT +settings +.*nccl.conf:1: BRAID_PATHS=0 is not valid$'
says out '^ +fix: set it to a whole number from 1 to 16'
says out '^1 fault, 1 warning, 0 unknown$'
expect 0 "$braid" doctor --help
says out '^Checks: settings .* loopback$'
for usage in '--only ports' '--library mpi' '--timeout 0' '--only acs --exclude acs' stray; do
  read -ra words <<<"$usage"
  expect 2 "$braid" doctor "${words[@]}"
  says err '^braid: .*braid doctor --help'
done
