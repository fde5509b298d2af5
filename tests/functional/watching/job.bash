# Starts and ends stalling-job.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
unset SLURM_JOB_ID PBS_JOBID LSB_JOBID
export BRAID_CHUNK_SIZE=1M BRAID_PATHS=2

# eventually COMMAND...
eventually() {
  local try
  for ((try = 0; try < 600; ++try)); do
    "$@" && return
    sleep 0.1
  done
  fail "gave up waiting for: $*"
}

wrapper=()

# Runs it under ${wrapper[@]}, and sets $waiting, $late and $child to pids.
start_job() {
  rm -f "$work"/{waiting,late,child}
  touch "$work/run" "$work/out" "$work/err"
  "${wrapper[@]}" "$TEST_BUILDDIR/tests/functional/watching/stalling-job" "$work" "${idle_peers:-0}" &
  job=$!
  eventually test -s "$work/waiting" -a -s "$work/late" -a -s "$work/child"
  waiting=$(<"$work/waiting") late=$(<"$work/late") child=$(<"$work/child")
  export waiting late child
}

end_job() {
  rm "$work/run"
  wait "$job" || fail 'the job failed'
}
