#!/usr/bin/env bash
# What braid survey refuses before it starts MPI, and that the command needs no MPI library.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

expect 0 "$braid" survey --help
says out '--all-pairs'
for bad in '--time 0' '--timeout nan' '--size 65M' '--size 8' '--tolerance 100' '--expect 0'; do
  expect 2 "$braid" survey "${bad% *}" "${bad#* }"
  says err "^braid: ${bad% *}: .*braid survey --help"
done

expect 0 readelf --dynamic "$braid"
never_says out 'NEEDED.*mpi'
mkdir "$work/bin"
cp "$braid" "$work/bin/"
expect 2 "$work/bin/braid" survey
says err '^braid: the survey needs MPI: .*libbraid-mpi.so.*package braid-mpi.*--with-mpi'
