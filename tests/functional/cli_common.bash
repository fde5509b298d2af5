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
