#!/usr/bin/env bash
# Usage: main_job.sh PREFIX [EMULATOR...]
# The installed braid measures between two processes on loopback, for root and for a user without root.
set -euo pipefail
prefix=$1
cd /
for user in 0 65534; do
  echo "$prefix/bin/braid bench, as user $user"
  setpriv --reuid "$user" --regid "$user" --clear-groups env -i PATH=/usr/bin:/bin BRAID_BACKEND=tcp BRAID_NICS=lo \
    "${@:2}" "$prefix/bin/braid" bench --sizes 8,1M --rounds 1 --time 0.01
done
