#!/usr/bin/env bash
# No name that users rely on has gone. The JSON keys and metric names are held by the tests of their commands.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
export BRAID_NICS=lo BRAID_BACKEND=tcp
cd "$TEST_PREFIX"
touch "$work/out" "$work/err"

find bin include lib ! -type d ! -name '*.la' ! -name 'libbraid-*' | promised files

for library in libnccl-net-braid.so libnccl-tuner-braid.so; do
  nm --dynamic --defined-only --format=just-symbols "lib/$library" | sed "s/^/$library /"
done | promised symbols

grep -ohE '\b(braid|BRAID)_\w+' include/braid/* | promised identifiers

# flags_of SUBCOMMAND...
flags_of() {
  local help name
  help=$("$braid" "$@" --help)
  sed -n 's/^  \(-[^ ]*\).*/\1/p' <<<"$help" | tr , '\n' | while read -r name; do echo braid "$@" "$name"; done
  sed -n '/^Subcommands:/,$s/^  \([a-z]\+\) .*/\1/p' <<<"$help" | while read -r name; do flags_of "$@" "$name"; done
}
flags_of | promised flags

expect 0 "$braid" info --json
jq -r '.settings | keys[]' "$work/out" | promised settings
# Each choice, and the ends of each range. To widen a range, move its end in the list.
"$TEST_BUILDDIR/src/cli/settings-page" | tr -d '`' | awk -F ' [|] ' '
  { sub(/^[|] /, "", $1) }
  $3 ~ /^one of / { for (n = split(substr($3, 8), choices, ", "); n > 0; --n) print $1, choices[n] }
  $3 ~ /^a .* from [^ ]+ to [^ ]+$/ { n = split($3, words, " "); print $1, "from", words[n - 2]; print $1, "to", words[n] }
' | promised values
promised_keys info '.settings = [.settings[]] | .exports = [] | .backends |= map(select(.name == "tcp"))'

expect 0 "$braid" check --list --json
jq -r '.cases[].name' "$work/out" | promised cases
promised_keys check-list
expect 0 "$braid" check --abi 12 --case table --json
promised_keys check
expect 0 "$braid" bench --sizes 8 --rounds 1 --time 0.01 --json
promised_keys bench
expect 0 "$braid" doctor --only settings --json
promised_keys doctor
