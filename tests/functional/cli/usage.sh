#!/usr/bin/env bash
# Bad usage and bad input exit 2, with one line that names the cause.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

refuses() {
  local cause=$1
  shift
  expect 2 "$braid" "$@"
  says err "^braid: .*$cause"
  [[ $(wc -l <"$work/err") == 1 && ! -s $work/out ]] || fail "the error is not one line on stderr"
}

expect 0 "$braid" --version
says out "^braid $(cat "$TEST_SRCDIR/VERSION")$"

refuses 'no subcommand'
refuses 'not expected: bnech' bnech
echo 'not a library' >"$work/text.so"
for command in bench check; do
  expect 0 "$braid" "$command" --help
  says out '--json'
  refuses "braid $command --help" "$command" --no-such-flag
  refuses 'missing.so.*No such file' "$command" --plugin "$work/missing.so"
  refuses 'cannot load.*text.so' "$command" --plugin "$work/text.so"
  refuses 'exports none of' "$command" --plugin libm.so.6
  refuses '--abi: 5' "$command" --abi 5
  refuses '--timeout: 0' "$command" --timeout 0
done
refuses 'no device 2' bench --plugin "$standin" --device 2
refuses 'no device 2' check --plugin "$standin" --device 2 --case order
refuses 'no case "odrer"' check --case odrer
refuses 'leaves no case' check --case order --exclude order
for sizes in 2G -1 8,1Q; do refuses '--sizes' bench --sizes "$sizes"; done
refuses 'too many sizes' bench --sizes "$(seq -s, 300)"
refuses '--time: nan' bench --time nan
refuses '--rounds: 0' bench --rounds 0
refuses 'excludes' bench --listen 127.0.0.1:0 --sizes 8
refuses 'excludes' bench --listen 127.0.0.1:0 --connect 127.0.0.1:0
for endpoint in 18515 127.0.0.1: 127.0.0.1:70000 :18515; do
  refuses 'not HOST:PORT' bench --plugin "$standin" --listen "$endpoint"
done

# The default plugin is found from the program's own place, and a bare name in the working folder.
mkdir "$work/bin" "$work/lib"
cp "$braid" "$work/bin/"
cp "$standin" "$work/lib/libnccl-net-braid.so"
expect 0 "$work/bin/braid" check --case table --json
json '.name == "standin" and (.path | endswith("/lib/libnccl-net-braid.so"))'
expect 0 env -C "$work/lib" "$braid" check --case table --json --plugin libnccl-net-braid.so
json '.name == "standin"'
