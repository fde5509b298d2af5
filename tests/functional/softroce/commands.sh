#!/usr/bin/env bash
# In the guest: what the braid command says on Soft-RoCE.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
export BRAID_NICS=rxe0a+rxe1a

# GID 0 is link-local, and GID 1 is the rail's IPv4 address.
expect 0 "$braid" info
says out 'rxe0a.*GID 1.*10\.77\.0\.1'
says out 'rxe1a.*GID 1.*10\.77\.1\.1'

expect 0 "$braid" doctor --json --timeout 120 --only port,gid,loopback
json '[.findings[] | select(.status == "ok") | .check] == ["port", "port", "gid", "gid", "loopback"]'

# Root may lock any amount while it has CAP_IPC_LOCK. The first limit stops a connection, and the second a buffer.
for kibibytes in 16 16384; do
  expect 1 setpriv --bounding-set=-ipc_lock prlimit --memlock=$((kibibytes << 10)) \
    "$braid" bench --sizes 4M --rounds 1 --timeout 120
  says err "ulimit -l"
done

# `largest` needs more memory than the guest has. The older ABI versions are adapters that know no back end.
expect 0 "$braid" check --json --timeout 120 --abi 12 --exclude largest
json '.failed == 0 and .passed > 20 and all(.cases[]; .status == "pass" or (.name | startswith("gpu_")))'
jq -r '"figure: braid check passed \(.passed) cases in \([.cases[].seconds] | add | round) s"' "$work/out"
