#!/usr/bin/env bash
# Aborts and link faults on the real cxi provider.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$TEST_SRCDIR/tests/functional/cxi/common.bash"
"$with_device" "$TEST_BUILDDIR/tests/functional/cxi/provider"
