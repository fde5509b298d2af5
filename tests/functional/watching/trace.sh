#!/usr/bin/env bash
# BRAID_TRACE and `braid trace`.
# shellcheck source-path=SCRIPTDIR source=job.bash
source "$TEST_SRCDIR/tests/functional/watching/job.bash"

# The timeline as slices, each with its process's name and its end.
slices() {
  expect 0 "$braid" trace "$@"
  jq '.traceEvents | (map(select(.ph == "M") | {key: "\(.pid)", value: .args.name}) | from_entries) as $names
    | map(select(.ph != "M")) | group_by(.id2.local)
    | map(if map(.ph) == ["b", "e"] and .[0].name == .[1].name and 0 <= .[0].ts and .[0].ts <= .[1].ts
          then .[0] + {process: $names["\(.[0].pid)"][:6], end: .[1].ts} else error("a broken slice") end)' \
    "$work/out" >"$work/slices" || fail 'the timeline is broken'
  mv "$work/slices" "$work/out"
}

shows_the_load() {
  json 'group_by([.process, .name]) | map([.[0].process, .[0].name, length, (map(.args.bytes) | add)]) == [
    ["rank 4", "lo -> lo of rank 7", 15, 15000005],
    ["rank 4", "receive from rank 7", 2, 140000],
    ["rank 4", "send to rank 7", 35, 15030005],
    ["rank 7", "lo -> lo of rank 4", 2, 140000],
    ["rank 7", "receive from rank 4", 35, 15030005],
    ["rank 7", "send to rank 4", 2, 140000]]'
  json 'map(select(.cat == "chunk")) | all(.args.outcome == "delivered")'
  # On one clock, no message arrives before it is sent. An event has the time at which its poll began, so that holds
  # only of messages that take several polls.
  json 'map(select(.args.bytes > 1000000))
    | [map(select(.name == "send to rank 7").ts), map(select(.name == "receive from rank 4").end) | sort]
    | transpose | length == 5 and all(.[0] <= .[1])'
}

BRAID_TRACE=$work/new/folder start_job
end_job
slices "$work/new/folder"
shows_the_load
says err '^108 events from 2 files\. '
slices "$work/new/folder" --last 0.000001
json 'length > 0 and length < 10'

# A job that is killed keeps its trace.
BRAID_TRACE=$work/killed start_job
complete() { "$braid" trace "$work/killed" 2>&1 >/dev/null | grep '^108 events'; }
eventually complete
kill -KILL "$waiting" "$child"
wait "$job" && fail 'the job survived'
slices "$work/killed" "$work/killed"/*
shows_the_load

# What earlier releases wrote.
for format in 1 2; do
  slices "$TEST_SRCDIR/tests/functional/watching/format$format"
  shows_the_load
done
expect 1 "$braid" why --patience 2 "$TEST_SRCDIR/tests/functional/watching/format2"
says out '^Fault: A rank on gpu12 is late'

of_waiting=("$work/killed"/*-"$waiting"-*)

# Rank 4 gives its receive up. The account is of the moment before.
BRAID_STATS=0 BRAID_TRACE=$work/aborted start_job
is_late() { [[ $("$braid" why --patience 2 "$work/aborted" 2>&1) == *'is late'* ]]; }
eventually is_late
end_job
expect 1 "$braid" why --patience 2 "$work/aborted"
says out '^Fault: A rank on .* is late: rank 4 .* has waited'
says out 'just before the first request failed or was aborted'

# Only the latest events are kept.
BRAID_NICS=lo BRAID_TRACE=$work/small BRAID_TRACE_SIZE=4K expect 0 "$braid" bench --sizes 8 --rounds 1 --time 0.05
[[ -z $(find "$work/small" -type f -size +4096c) ]] || fail 'a file is over its size'
slices "$work/small"
says err 'older ones did not fit BRAID_TRACE_SIZE'
json 'length > 150 and length <= 160'

whole=${of_waiting[0]}
head -c 1000 "$whole" >"$work/cut"
slices "$work/cut"
says err 'cut has [67][0-9] events damaged or cut off'
json 'length > 0 and length <= 3'

touch "$work/killed/empty.braidtrace"
slices "$work/killed"
says err 'empty.braidtrace is cut off'
shows_the_load

if unshare --mount true 2>/dev/null; then
  mkdir "$work/full"
  # shellcheck disable=SC2016
  BRAID_NICS=lo BRAID_TRACE=$work/full expect 0 unshare --mount sh -ec 'mount -t tmpfs -o size=16k none "$BRAID_TRACE"
    "$braid" bench --sizes 8 --rounds 1 --time 0.05; "$braid" trace "$BRAID_TRACE"'
  says err 'cannot write a trace in .*full: No space left'
  says err 'lacks [0-9]+ events that could not be written'
else
  echo 'SKIP: a full disk needs root'
fi

refused() {
  expect 2 "$braid" trace "$1"
  says err "$2"
}
head -c 100 "$whole" >"$work/cut"
refused "$work/cut" 'cut: its header is damaged'
{ head -c 12 "$whole" && printf '\3' && tail -c +14 "$whole"; } >"$work/later"
refused "$work/later" 'later: it has format 3'
refused "$0" 'it is not a trace'
refused "$work/missing" 'cannot read .*missing'
mkdir "$work/empty"
refused "$work/empty" 'empty holds no trace'

BRAID_NICS=lo BRAID_TRACE=$work/cut/below expect 1 "$braid" bench --sizes 8
says err 'BRAID_TRACE=.*cut/below: Not a directory'
(
  ulimit -f 1024
  BRAID_NICS=lo BRAID_TRACE=$work/limited expect 1 "$braid" bench --sizes 8
)
says err 'BRAID_TRACE_SIZE is 8388608 bytes, but files may have 1048576'
