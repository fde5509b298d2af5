#!/usr/bin/env bash
# braid check passes a correct plugin, on every ABI version.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

expect 0 "$braid" check --list --json
mapfile -t names < <(jq -r '.cases[].name' "$work/out")
[[ ${#names[@]} -gt 20 ]] || fail 'too few cases are listed'
expect 0 "$braid" check --list
for name in "${names[@]}"; do
  says out "^$name +[A-Za-z]"
  grep -q "^| \`$name\` |" "$TEST_SRCDIR/doc/command.md" || fail "the manual lacks the case $name"
done

# A sanitizer would need several times the 2 GiB of the largest message.
expect 0 "$braid" check --plugin "$standin" --json ${TEST_SANITIZER:+--exclude largest}
json '.failed == 0 and .passed + .skipped == (.cases | length) and ([.cases[].abi] | unique) == [range(6; 13)]'
json 'all(.cases[] | select(.abi == 12); (.status == "pass") != (.name | test("^(gin|gpu)_")))'
json 'all(.cases[] | select(.status == "skip"); .detail | test("needs ABI|newest version only|no one-sided table|not take GPU memory"))'

expect 0 "$braid" check --plugin "$standin" --abi 10 --case order,contexts
says out '^PASS +v10 +order$'
says out '^SKIP +v10 +contexts: needs ABI v11$'
says out ': 1 passed, 0 failed, 1 skipped$'

# The file's name decides whose log levels are right.
cp "$standin" "$work/librccl-net-standin.so"
rccl=("$braid" check --plugin "$work/librccl-net-standin.so" --abi 12 --case log_levels)
expect 1 "${rccl[@]}"
says out 'RCCL reads level 3 as a warning'
STANDIN_DEFECT=rccl_log_levels expect 0 "${rccl[@]}"
says out '^PASS'
