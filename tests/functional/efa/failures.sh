#!/usr/bin/env bash
# Runs the cases of the program `failures` on each libfabric. Each case chooses its generation of NIC.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/efa/common.bash"

# They mostly wait, so the releases run side by side, each on a device of its own.
runs=()
for i in "${!libfabrics[@]}"; do
  with_device "${libfabrics[i]}" "" "$TEST_BUILDDIR/tests/functional/efa/failures" >"$work/$i" 2>&1 &
  runs+=($!)
done

status=0
for i in "${!libfabrics[@]}"; do
  wait "${runs[i]}" || status=1
  echo "On ${libfabrics[i]}"
  cat "$work/$i"
done
exit $status
