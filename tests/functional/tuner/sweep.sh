#!/usr/bin/env bash
# braid tune sweep, with stand-ins for mpirun and nccl-tests.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
export PATH=$TEST_SRCDIR/tests/standin/nccl_tests:$PATH TOKEN=hush-hush NCCL_NOTE=hush-hush STANDIN_RUNS=$work/runs
unset NCCL_ALGO NCCL_PROTO NCCL_MAX_NCHANNELS
cd "$work"

sweep=("$braid" tune sweep --protocols 'll,simple')
job=(-- mpirun -n 4 all_reduce_perf --token hush-hush)
learnt() { [[ $(grep -v '^#' out) == "$1" ]] || fail "the rules are not $1"; }
runs() {
  [[ $(wc -l <runs) == "$1" ]] || fail "there were $(wc -l <runs) runs, not $1"
  : >runs
}
no_secret() { ! grep -q hush out err ./*.csv || fail 'the environment was copied'; }
is_gone() { [[ $(ps -o stat= -p "$(cat runs.pid)" || true) != [RS]* ]] || fail 'a process of the job lives on'; }
rule=allreduce,1449,11585,tree,ll,-1,2,4,-1,-1

expect 0 "${sweep[@]}" --rounds 2 "${job[@]}"
learnt $rule
says err '^round 1 of 2, tree/ll: .* up to 8 runs left'
[[ $(head -n 6 runs | xargs) == "$(printf '%s none\n' default/default {tree,ring}/{ll,simple} default/default | xargs)" ]] ||
  fail 'the candidates do not take turns'
runs 10
no_secret

expect 0 "${sweep[@]}" --rounds 3 "${job[@]}"
says err '^Resuming after the 10 runs'
runs 6
expect 2 env STANDIN_RANKS=8 "${sweep[@]}" "${job[@]}"
says err 'is of a job with other nodes, ranks'
runs 1
expect 0 "$braid" tune learn braid-sweep-*.csv
learnt $rule
expect 2 "${sweep[@]}" --state braid-sweep-*.csv "${job[@]}" -b 8
says err 'is not from a sweep of this command'

echo 'NCCL_PROTO=allreduce:^LL' >nccl.conf
expect 0 env NCCL_CONF_FILE=nccl.conf "${sweep[@]}" --rounds 1 --channels 2 --algorithms ring,pat -- all_reduce_perf
[[ $(xargs <runs) == 'default/default none ring/simple none ring/simple/2 none' ]] || fail "it ran $(cat runs)"
learnt ''
runs 3
expect 2 env NCCL_MIN_NCHANNELS=8 "${sweep[@]}" --channels 2 "${job[@]}"
says err 'NCCL_MIN_NCHANNELS would override the limit of 2'

sweep+=(--rounds 2 --state state.csv)
with_fault() {
  rm -f state.csv
  expect "$1" env STANDIN_FAULT="$2" STANDIN_AT="$3" "${sweep[@]}" "${@:4}" "${job[@]}"
  no_secret
}
with_fault 0 fail ring/ll
says err 'ring/ll: the command exited with 3, so this candidate is left out'
learnt $rule
runs 10
with_fault 1 fail default/default
says err 'with nothing forced, the command exited with 3'
with_fault 1 wrong tree/ll
says err 'tree/ll has wrong results'
learnt ''
# Though it would now pass.
expect 0 "${sweep[@]}" "${job[@]}"
says err 'tree/ll is left out'
learnt ''
with_fault 0 hang tree/ll --timeout 5
says err 'tree/ll: the command took more than the --timeout'
learnt ''
is_gone

rm state.csv runs runs.pid
STANDIN_FAULT=hang STANDIN_AT=ring/ll "${sweep[@]}" "${job[@]}" >out 2>err &
until [[ -s runs.pid ]]; do sleep 0.05; done
kill $!
wait $! && fail 'a stopped sweep succeeded'
says err 'run the same command again to resume'
is_gone
runs 4
expect 0 "${sweep[@]}" "${job[@]}"
learnt $rule
runs 8

rm state.csv
expect 1 env STANDIN_LAST=6 "${sweep[@]}" "${job[@]}"
runs 8
expect 0 "${sweep[@]}" "${job[@]}"
says err '^Resuming after the 6 runs'
learnt $rule

expect 2 "${sweep[@]}" -- mpirun -x NCCL_ALGO=Ring all_reduce_perf
says err 'the command sets NCCL_ALGO'
expect 2 "$braid" tune sweep -- TOKEN=hush-hush all_reduce_perf
says err 'cannot run TOKEN: No such file'
no_secret
