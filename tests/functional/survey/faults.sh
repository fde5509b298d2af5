#!/usr/bin/env bash
# On eight hosts with two rails, the survey names exactly the planted fault, and nobody when there is none.
# SURVEY_HEALTHY_RUNS says how often to try the latter.
# shellcheck source-path=SCRIPTDIR source=cluster.bash
source "$TEST_SRCDIR/tests/functional/survey/cluster.bash"
build_cluster 8
all=$(seq -s " " 8)

# The switch drops its frames, and it keeps its carrier.
ip link set h7-rail1 nomaster
finds "$all" 'dead nic h7/rail1 both'
json '[.transfers[] | select(.rail == 1 and (.from == "h7" or .to == "h7")) | .error != null] | length >= 10 and all'
promised_keys survey
ip link set h7-rail1 master rail1
end_here_under_a_sanitizer

for _ in $(seq "${SURVEY_HEALTHY_RUNS:-1}"); do finds "$all"; done
json '.format == 1 and .rounds == 3 and (.hosts | length) == 8'
json '[.transfers[] | select(.round <= 3)] | group_by([.round, .rail, .from]) | map(length) == [range(48) | 1]'
says err '^round 3/3: 16 transfers'
# No more than the shaper lets through, with its burst.
json 'all(.transfers[]; .gigabytes_per_second < 0.0026)'

shape_nic 3 1 "$slow"
finds "$all" 'slow nic h3/rail1 both'
shape_nic 3 0 "$slow"
finds "$all" 'slow host h3 both'
shape_nic 3 0 "$sound"
shape_nic 3 1 "$sound"

shape 2 0 receive "$slow"
finds "$all" 'slow nic h2/rail0 receive'
shape 2 0 receive "$sound"

shape 1 0 send "$slow"
ip link set h5-rail0 down
finds "$all" 'missing nic h5/rail0 both' 'slow nic h1/rail0 send'
