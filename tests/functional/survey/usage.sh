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
says err '^braid: cannot load MPI: .*libbraid-mpi.so.*give it --hosts.*package braid-mpi.*--with-mpi'

# refuses CAUSE SETTING... -- OPTION...
refuses() {
  local cause=$1 settings=()
  shift
  while [[ $1 != -- ]]; do settings+=("$1") && shift; done
  expect 2 env "${settings[@]}" "$braid" survey "${@:2}"
  says err "^braid: .*$cause"
}
unset RANK WORLD_SIZE MASTER_ADDR "${!SLURM_@}" "${!PMI@}"
refuses 'give --ranks' JOB_COMPLETION_INDEX=1 --
refuses 'give its host to --rendezvous' JOB_COMPLETION_INDEX=1 -- --ranks 2
refuses 'give --rank, or --hosts' -- --ranks 2
refuses 'RANK=one is not a number' RANK=one WORLD_SIZE=2 --
refuses 'no rank 2 among 2' RANK=2 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 --
refuses 'needs two hosts' SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_NODELIST=127.0.0.1 --
refuses 'both this host' -- --hosts '127.0.0.[1-2]'
refuses 'bad range' -- --hosts 'gpu[4-1]'
refuses "not a host's name" -- --hosts 'gpu[1-4'
refuses 'more than 65,536 hosts' -- --hosts 'a[0-4000000000]b[0-4000000000]'
refuses 'cannot read .*absent' -- --hostfile "$work/absent"
refuses 'names no host' -- --hostfile /dev/null
refuses "a column's title" -- --hosts 'NODELIST gpu01 gpu02'
printf 'g\0p\0u\0' >"$work/hosts"
refuses 'UTF-16' -- --hostfile "$work/hosts"

# Rank 0 names the hosts that did not join, which shows how it has read the list. It looks none of them up.
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
lists() {
  expect 1 env BRAID_BACKEND=tcp BRAID_NICS=lo "$braid" survey --rank 0 --port "$port" --wait 0.1 --json "$@"
  json '[.faults[].host] == ["gpu08", "gpu09", "gpu10", "r1n1", "r1n3", "fd00::7"]'
}
lists --hosts '127.0.0.1,gpu[08-10],r[1]n[1,3],GPU09, fd00::7'
lists --hosts $'127.0.0.1 slots=8,gpu08 8 gpu09 8 gpu10 8 all.q@gpu10 UNDEFINED\nr1n1 slots=8\nr1n3 fd00::7'
printf '\xef\xbb\xbf# hosts\r\n127.0.0.1 slots=8\r\n\r\n "gpu08"\r\ngpu08\r\nana@gpu09:4 # spare\r\ngpu10 8 all.q\r\nr1n1\tr1n3,fd00::7' \
  >"$work/hosts"
lists --hostfile "$work/hosts"
