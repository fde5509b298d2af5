#!/usr/bin/env bash
# `braid why` on simulated jobs.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
export PYTHONPATH=$TEST_SRCDIR/tests/functional/watching PYTHONDONTWRITEBYTECODE=1

python3 -c 'import model; print(model.Job(4).stall().stop(1).text())' >"$work/reports"
expect 1 "$braid" why "$work/reports"
says out '^Fault: Rank 1 \(h1, pid 100\) is stopped'
says out '^Of 4 ranks on 4 hosts, 3 are kept waiting, for up to 8.0 s\.$'
expect 1 "$braid" why --json - <"$work/reports"
promised_keys why

# shellcheck disable=SC2086 # No word for all tests.
python3 "$PYTHONPATH/simulated.py" ${TEST_SANITIZER:+Ranks Scale}
