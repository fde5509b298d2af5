#!/usr/bin/env bash
# braid chooses well on each generation of NIC, and passes braid check there.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/efa/common.bash"

# passes GENERATION MOVER PROTOCOLS
passes() {
  local began=$SECONDS
  expect 0 with_device "$libfabric" "$1" "$braid" info
  says out "efa +in use .* $2 mover"
  says out "NCCL may use: $3\."
  expect 0 with_device "$libfabric" "$1" "$braid" check --json --timeout 120 --abi 12 --exclude largest
  json '.name == "braid" and .failed == 0 and .passed > 20'
  echo "figure: $(jq .passed "$work/out") passed in $((SECONDS - began)) s"
}

for libfabric in "${libfabrics[@]}"; do
  passes none tagged Simple
  passes read tagged Simple
  passes write write Simple
  passes unsolicited write Simple
  passes in-order write 'LL, LL128, Simple'
done
