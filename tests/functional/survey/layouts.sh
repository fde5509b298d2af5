#!/usr/bin/env bash
# The survey on few hosts, on an odd number, with spare ranks, and with a host that stops. Also its files.
# shellcheck source-path=SCRIPTDIR source=cluster.bash
source "$TEST_SRCDIR/tests/functional/survey/cluster.bash"
[[ -z ${TEST_SANITIZER:-} ]] || skip 'under a sanitizer, faults.sh alone runs MPI'
build_cluster 3

expect 2 launch '1 1'
says err '^braid: a survey needs two hosts, and has only h1'
OMPI_MCA_pml=absent expect 2 "$braid" survey
says err '^braid: .* while starting MPI; .*srun --mpi=none'
expect 2 launch '1 2' --html "$work/absent/page.html"
says err '^braid: cannot write .*No such file'
never_says err '^round'
BRAID_NICS=rail9 expect 2 launch '1 2'
says err '^braid: BRAID_NICS names "rail9"'

shape 2 1 send "$slow"
finds '1 2 2' 'slow link h2/rail1/h1 send'
json '[.hosts[].name] == ["h1", "h2"] and .rounds == 1'
shape 2 1 send "$sound"

# BRAID_NICS joins the NICs, and names one that is down. Each is still tried alone.
echo '<b>&3' >"$SURVEY_NAMES/3"
ip -n h3 link set rail0 down
BRAID_NICS=rail0+rail1 expect 1 launch '1 2 3' --all-pairs -o "$work/report.json" --html "$work/page.html"
says out '^dead NIC <b>&3/rail0: .*BRAID_NICS names "rail0"'
says out '^1 fault found'
mv "$work/page.html" "$work/out"
says out 'dead NIC &#60;b&#62;&#38;3/rail0'
never_says out '<b>&3'
mv "$work/report.json" "$work/out"
json '.all_pairs and [.faults[].host] == ["<b>&3"]'
echo h3 >"$SURVEY_NAMES/3"
ip -n h3 link set rail0 up
await_carrier 3 rail0

# A host freezes after the first round.
: >"$work/err"
{
  until grep -q '^round 1' "$work/err"; do sleep 0.02; done
  for process in $(ip netns pids h3); do
    [[ $(cat "/proc/$process/comm") != braid ]] || kill -STOP "$process"
  done
} &
patience=0.5
# The later rounds must outlast any delay of that.
length=0.5 finds '1 2 3' 'dead host h3 both'
json '.hosts[2].error | test("rank 2 did not answer h1")'
