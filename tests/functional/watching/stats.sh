#!/usr/bin/env bash
# `braid stats` on a job whose load is known, and which then stalls.
# shellcheck source-path=SCRIPTDIR source=job.bash
source "$TEST_SRCDIR/tests/functional/watching/job.bash"

forth=$((30 * 1000 + 5 * 3000001))
back=$((2 * 70000))

# shows FILTER: of the waiting rank's station.
shows() { "$braid" stats --json --interval 0.5 --pid "$waiting" | jq -e ".stations[0] | $1" >/dev/null; }

# A rate needs two snapshots, and a busy machine can keep a job from posting one within the interval.
rated_json() {
  expect 0 "$braid" stats --json --interval 0.5
  jq -e "[.stations[] | select(.pid == ($waiting, $late)) | .nics[0].sent_bytes_per_second] | all" "$work/out" >/dev/null
}
rated_text() {
  expect 0 "$braid" stats --interval 0.5 --pid "$waiting" --all
  grep -q 'B/s' "$work/out"
}

# Debian's promtool comes with a server, so scripts/test only unpacks it.
check_metrics() {
  command -v promtool >/dev/null || { echo 'SKIP: promtool is not on the PATH' && return; }
  promtool check metrics <"$work/out" || fail 'promtool refuses the metrics'
}

for mover in tagged write; do
  [[ $mover == tagged ]] || end_job
  SLURM_JOB_ID=4711 BRAID_MOVER=$mover BRAID_PATH_TIMEOUT=300ms start_job
  eventually shows '.oldest_request.seconds > 0.3'
  eventually rated_json
  mine="[.stations[] | select(.pid == ($waiting, $late, $child))] | sort_by(.rank)"
  json "$mine | map([.rank, .pid, .job, .device]) == [[4, $waiting, \"4711\", \"lo\"], [7, $late, \"4711\", \"lo\"]]"
  for level in nics peers; do
    json "$mine | map(.${level}[] | [.sent_bytes, .received_bytes]) == [[$forth, $back], [$back, $forth]]"
  done
  json "$mine | map(.peers[] | [.sent_messages, .received_messages, .connections]) == [[35, 2, 2], [2, 35, 2]]"
  json "$mine | map(.peers[].rails[] | [.nic, .state, .sent_bytes]) == [[\"lo\", \"up\", $forth], [\"lo\", \"up\", $back]]"
  eager=$([[ $mover == write ]] && echo 30000 || echo 0)
  json "$mine | .[0].peers[0].rails[0].paths | length == 2 and (map(.sent_bytes) | add) == $forth - $eager"
  json "$mine | .[0].nics[0].sent_bytes_per_second == 0 and .[1].oldest_request == null"
  json "$mine | .[0].oldest_request | [.kind, .bytes, .tag, .waits_for.rank, .waits_for.pid] == [\"receive\", 4096, 7, 7, $late]"
  promised_keys stats ".stations |= map(select(.pid == $waiting))"
done

eventually rated_text
says out "^  has waited [0-9.]+ s for rank 7 \(.*, pid $late\), in a receive of 4096 bytes with tag 7$"
says out '^  lo +up +15 MB +0 B/s +140 kB +0 B/s +0$'
says out '^      path 1 '
never_says out '^rank 7'

expect 0 "$braid" stats --prometheus --pid "$waiting,$late"
says out "^braid_nic_sent_bytes_total\{.*job_id=\"4711\",rank=\"4\",pid=\"$waiting\".*nic=\"lo\"\} $forth$"
says out '^braid_peer_oldest_request_seconds\{.*,rank="4".*peer_rank="7"\} [0-9]+\.[0-9]+$'
[[ -z $(sed -n 's/} .*//p' "$work/out" | sort | uniq -d) ]] || fail 'a series comes twice'
sed -E '/^#/d; s/="[^"]*"//g; s/ .*//' "$work/out" | promised metrics
check_metrics

# series FLAG...: how many the first station of the waiting rank has.
series() { "$braid" stats --prometheus --pid "$waiting" "$@" | grep -c 'station="0"'; }
brief_series=$(series --brief)

timeout 60 "$braid" stats --watch --json --interval 0.5 --pid "$waiting" |
  jq -n 'def age: .stations[0].oldest_request.seconds; (input | age) as $first | first(inputs | age > $first | select(.))' \
    >"$work/out" || true
[[ $(<"$work/out") == true ]] || fail '--watch stood still'

if ((EUID == 0)) && command -v setpriv >/dev/null; then
  # The other user may be unable to reach the build, so it gets the program as an open file.
  as_nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/3 "$@" 3<"$braid"; }
  expect 1 as_nobody stats --pid "$waiting"
  says out "only root can see"
  never_says out 'rank 4'
else
  echo 'SKIP: becoming another user needs root and setpriv'
fi

kill -STOP "$late"
eventually shows '.peers[0] | [.state, .cause, .rails[0].state] == ["stalled", "stopped", "up"]'
stopped() { "$braid" stats --interval 0.5 --pid "$late" | grep 'has not run for'; }
eventually stopped
kill -CONT "$late"
eventually shows '.peers[0].state == "up"'

# The child still has the memory open, but is no job.
kill -KILL "$waiting"
wait "$job" && fail 'the job survived'
readlink "/proc/$child/fd/"* | grep -q braid-stats || fail 'the child has not inherited the memory'
expect 1 "$braid" stats --json --pid "$waiting,$child"
json '.stations == []'
says err "process $child shows no counters"
rm "$work/run"
eventually test ! -e "/proc/$child/fd/0"

idle_peers=20 start_job
eventually shows '.oldest_request != null and (.peers | length) == 21'
(($(series --brief) == brief_series && $(series) > 20 * 7)) || fail 'the brief metrics grow with the peers'
expect 0 "$braid" stats --json --brief --interval 0.5 --pid "$waiting"
json '.stations[0] | [.peer_count, (.peers | length), .peers[0].rank] == [21, 16, 7]'
end_job

BRAID_STATS=0 start_job
sleep 0.3
expect 1 "$braid" stats --pid "$waiting"
end_job

# Names stay text.
if unshare --uts true 2>/dev/null; then
  # shellcheck disable=SC2016
  wrapper=(unshare --uts python3 -c 'import os, socket, sys; socket.sethostname(b"a\"}\\\n\x1b\xff"); os.execv(sys.argv[1], sys.argv[1:])')
else
  echo 'SKIP: a host name of its own needs root'
fi
SLURM_JOB_ID=$'x"} 1\nevil{a="\\\xc3' start_job
eventually shows '.oldest_request != null'
expect 0 "$braid" stats --prometheus --pid "$waiting"
never_says out '^evil'
says out 'job_id="x\\"\} 1\?evil\{a=\\"[\]{2}'
iconv -f UTF-8 -t UTF-8 "$work/out" >/dev/null || fail 'the metrics are not UTF-8'
check_metrics
expect 0 "$braid" stats --interval 0.5 --pid "$waiting"
never_says out $'^evil|\x1b'
end_job

expect 2 "$braid" stats --json --prometheus
expect 2 "$braid" stats --interval 0
expect 2 "$braid" stats --prometheus -o "$work/missing/file"
