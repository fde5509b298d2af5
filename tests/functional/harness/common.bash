# What the tests of the braid command share.
set -euo pipefail
unset NCCL_DEBUG STANDIN_DEFECT

braid=$TEST_PREFIX/bin/braid
standin=$TEST_BUILDDIR/tests/standin/.libs/libnccl-net-standin.so
export braid standin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "FAIL: $*"
  cat "$work/out" "$work/err"
  exit 1
}

# expect STATUS COMMAND...: runs the command, and keeps its output in $work/out and $work/err.
expect() {
  local wanted=$1 status=0
  shift
  echo "${STANDIN_DEFECT:-no defect}: $*"
  "$@" >"$work/out" 2>"$work/err" || status=$?
  [[ $status == "$wanted" ]] || fail "the status was $status, not $wanted"
}

# says out|err REGEX
says() { grep -Eq -- "$2" "$work/$1" || fail "std$1 lacks: $2"; }
never_says() { ! grep -Eq -- "$2" "$work/$1" || fail "std$1 has: $2"; }

# json FILTER: stdout is JSON, of which the jq filter is true.
json() { [[ $(jq "$1" "$work/out") == true ]] || fail "the JSON breaks: $1"; }

# exports_only LIBRARY SYMBOL...: and it needs only the C and C++ runtimes.
exports_only() {
  local runtimes="ld-linux[^.]*|ld64|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+${TEST_SANITIZER:+|asan|ubsan|tsan})"
  expect 0 nm --dynamic --defined-only --format=just-symbols "$1"
  [[ $(sort -V "$work/out" | xargs) == "${*:2}" ]] || fail 'the exports are not the tables'
  expect 0 readelf --dynamic "$1"
  says out 'NEEDED.*\[libc\.so'
  if grep NEEDED "$work/out" | grep -Ev "\[($runtimes)\.so"; then fail 'it needs more than the runtimes'; fi
}

# promised LIST: the lines of stdin are those of tests/functional/promises/LIST.txt. TEST_PROMISE=1 adds new ones to it.
promised() {
  local list=$TEST_SRCDIR/tests/functional/promises/$1.txt gone new
  LC_ALL=C sort -u >"$work/offered"
  [[ ${TEST_PROMISE:-} != 1 ]] || { touch "$list" && LC_ALL=C sort -u -o "$list" "$list" "$work/offered"; }
  gone=$(LC_ALL=C comm -23 "$list" "$work/offered" | paste -sd ,)
  new=$(LC_ALL=C comm -13 "$list" "$work/offered" | paste -sd ,)
  [[ -z $gone ]] || fail "users rely on these $1, which are gone: $gone"
  [[ -z $new ]] || fail "these $1 are new; once they are final, run this test with TEST_PROMISE=1: $new"
}

# promised_keys NAME [FILTER]: the same for the keys of the JSON on stdout, or of what the jq filter makes of it.
promised_keys() {
  jq -r "${2:-.}"' | paths | select(last | strings) | map(if type == "number" then "[]" else ".\(.)" end) | add' \
    "$work/out" | promised "$1-keys"
}

# For a script whose further cases run the same code again.
end_here_under_a_sanitizer() {
  [[ -n $TEST_SANITIZER ]] || return 0
  echo "SKIP: under a sanitizer, only the first cases run"
  exit 0
}
