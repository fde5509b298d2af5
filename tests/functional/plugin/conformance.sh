#!/usr/bin/env bash
# braid check passes braid: every ABI version by default, and the newest with the tagged mover, with workers, and both.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
export BRAID_NICS=lo

# A sanitizer would need several times the 2 GiB of the largest message.
check=("$braid" check --json --timeout 60 ${TEST_SANITIZER:+--exclude largest})

passed() {
  json '.name == "braid" and .failed == 0 and .passed > 20'
  json 'all(.cases[] | select(.status == "skip"); .detail | test("needs ABI|newest version only|not take GPU memory"))'
  jq -r '"figure: \(.passed) passed, \(.skipped) skipped"' "$work/out"
}

expect 0 "${check[@]}"
passed
json '([.cases[] | select(.status == "pass") | .abi] | unique) == [range(6; 13)]'

# The default number of workers depends on the machine, so here it is always named.
for mode in 'write 2' 'tagged 0' 'tagged 2'; do
  expect 0 env BRAID_MOVER="${mode% *}" BRAID_WORKERS="${mode#* }" "${check[@]}" --abi 12
  passed
done
