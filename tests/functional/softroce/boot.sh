#!/usr/bin/env bash
# Runs all the Soft-RoCE tests in one guest.
set -euo pipefail
here=$TEST_SRCDIR/tests/functional/softroce
rails=$TEST_BUILDDIR/tests/functional/softroce/rails.test

if [[ ${1:-} != --in-guest ]]; then
  [[ -x $rails ]] || { echo "SKIP: this build lacks the verbs back end or Check" && exit 77; }
  SOFTROCE_TIMEOUT=${SOFTROCE_TIMEOUT:-850} exec "$here/vm" "$here/boot.sh" --in-guest
fi

export BRAID_BACKEND=ib NCCL_SOCKET_IFNAME=lo
status=0
"$rails" || status=1
[[ -n ${CK_RUN_CASE:-} ]] || "$here/commands.sh" || status=1
exit "$status"
