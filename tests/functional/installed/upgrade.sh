#!/usr/bin/env bash
# A build folder that is kept across an upgrade compiles its parts again, and otherwise leaves them alone.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset MAKEFLAGS
cd "$TEST_BUILDDIR" || exit

sources=$(sed -n 's/^srcdir = //p' Makefile)
stale() { make --question --old-file Makefile "$@" src/base/number.lo; }
expect 0 stale
expect 1 stale --what-if "$sources/VERSION"
