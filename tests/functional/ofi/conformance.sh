#!/usr/bin/env bash
# braid check passes braid on the stand-ins for Slingshot and EFA, and on a real provider.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset "${!BRAID_@}" "${!FI_@}"
export FI_PROVIDER_PATH=$TEST_BUILDDIR/tests/standin/ofi/.libs NCCL_SOCKET_IFNAME=lo

# passes BACKEND WORDS SETTING...: the words describe the NIC, as in standin.h.
passes() {
  local began=$SECONDS
  expect 0 env "BRAID_BACKEND=$1" "STANDIN_${1^^}=a full=2 delay=100 $2" "${@:3}" \
    "$braid" check --json --timeout 60 --abi 12 --exclude largest
  json '.name == "braid" and .failed == 0 and .passed > 20'
  never_says err 'stand-in'
  echo "figure: $(jq .passed "$work/out") passed in $((SECONDS - began)) s"
}

passes cxi profile=1.22
passes efa 'profile=write direct=1'
end_here_under_a_sanitizer
passes cxi 'profile=2.5 entries=4'
passes cxi profile=2.5 BRAID_MOVER=write
# libfabric 1.17 calls its native TCP provider net.
passes ofi "" FI_PROVIDER=tcp,net BRAID_NICS=lo
