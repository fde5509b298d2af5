#!/usr/bin/env bash
# braid check passes braid on the real cxi provider, whoever matches messages, and on NICs that are short of something.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/cxi/common.bash"

for setting in FI_CXI_RX_MATCH_MODE={hybrid,hardware,software} CXI_DEVICE_ENTRIES=70 FI_CXI_RDZV_PROTO=alt_read; do
  expect 0 env "$setting" "$with_device" "$braid" check --json --timeout 60 --abi 12 --exclude largest
  json '.name == "braid" and .failed == 0 and .passed > 20'
done

# on STATUS SETTING...: moves messages between two processes.
on() { expect "$1" env "${@:2}" "$with_device" "$braid" check --abi 12 --case short_messages; }

expect 0 env CXI_DEVICE_NO_VNI=cxi0 "$with_device" "$braid" info --json
json '[.network.devices[].name] == ["cxi1"]'
on 0 CXI_DEVICE_NO_VNI=cxi0
on 1 CXI_DEVICE_NO_VNI='cxi0 cxi1'
says out 'cxi0 has no VNI.*--network=single_node_vni'

on 0 CXI_DEVICE_NICS=1 CXI_DEVICE_PINNED=64 CXI_DEVICE_CONTIGUOUS=512
on 1 CXI_DEVICE_ENDPOINTS=1
says out 'cannot open an endpoint.*511 endpoints'
for shortage in CXI_DEVICE_{PINNED={1,10},CONTIGUOUS={64,256}}; do
  on 1 CXI_DEVICE_NICS=1 "$shortage"
  says out 'cannot open an endpoint.*pinned memory, contiguous kernel memory'
  never_says out '511 endpoints|crashed'
done
