#!/usr/bin/env bash
# configure takes the libfabric of Cray's systems for Slingshot.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
if [[ -n $TEST_SANITIZER || -e $TEST_SRCDIR/config.status ]]; then
  echo "SKIP: this runs configure again, which needs a clean source tree and gains nothing from a sanitizer"
  exit 77
fi

printf '%s\n' 'Name: libfabric' 'Description: as Cray numbers it' 'Version: 1.15.2.0' >"$work/libfabric.pc"
cd "$work"
expect 0 env "PKG_CONFIG_PATH=$work:${PKG_CONFIG_PATH:-}" "$TEST_SRCDIR/configure" --with-libfabric --without-verbs \
  --without-mpi --without-cuda
says out '^  Slingshot, EFA +yes$'
says out '^  TCP back end +yes$'
