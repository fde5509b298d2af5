#!/usr/bin/env bash
# The survey without MPI, with the variables that each launcher sets; hosts that never come, or go; and GPU memory.
without_mpi=1
# shellcheck source-path=SCRIPTDIR source=cluster.bash
source "$TEST_SRCDIR/tests/functional/survey/cluster.bash"
build_cluster 3
name_hosts
unset RANK WORLD_SIZE "${!SLURM_@}" "${!PMI@}"
survey=("$braid" survey --size 8K --time 0.1 --timeout 2 --tolerance 50 --json)

# follow HOST COMMAND...: starts a rank other than 0.
followers=()
follow() {
  on "$@" >>"$work/followers" 2>&1 &
  followers+=($!)
}
# followers_end STATUS...
followers_end() {
  local process status found=()
  for process in "${followers[@]}"; do
    wait "$process" && status=0 || status=$?
    found+=("$status")
  done
  followers=()
  [[ ${found[*]} == "$*" ]] || fail "the other ranks ended with ${found[*]}, not $*: $(<"$work/followers")"
}
faults() { json "[.faults[] | [.kind, .scope, .host, .nic | values] | join(\" \")] == $1"; }

# srun, with a slow NIC. The job script has exported PyTorch's variables.
shape_nic 3 1 "$slow"
srun=(env SLURM_JOB_ID=7 SLURM_STEP_NUM_TASKS=3 'SLURM_STEP_NODELIST=h[1-3]' SLURM_NODELIST=elsewhere
  RANK=0 WORLD_SIZE=3 MASTER_ADDR=h1)
for host in 2 3; do follow "$host" "${srun[@]}" SLURM_PROCID=$((host - 1)) "${survey[@]}"; done
expect 1 on 1 "${srun[@]}" SLURM_PROCID=0 "${survey[@]}"
followers_end 0 0
faults '["slow nic h3 rail1"]'
json 'all(.transfers[]; .memory == "host")'
shape_nic 3 1 "$sound"

# torchrun within srun, with two ranks on each host. Rank 0 is not on the step's first host.
torchrun=("${srun[@]}" SLURM_PROCID=1 PMIX_RANK=1 WORLD_SIZE=4 MASTER_ADDR=h2.site.test MASTER_PORT=29500
  TORCHELASTIC_RUN_ID=none)
for rank in 1 2 3; do follow $((2 + rank / 2)) "${torchrun[@]}" RANK=$rank "${survey[@]}"; done
expect 0 on 2 "${torchrun[@]}" RANK=0 "${survey[@]}"
followers_end 0 0 0
json '[.hosts[].name] == ["h2", "h3"]'

# An indexed job, whose first pod's name is not known at first. A probe and a rank of another job call too.
pod=("${survey[@]}" --ranks 2 --rendezvous job-0.pods:4000)
follow 2 env JOB_COMPLETION_INDEX=1 "${pod[@]}" --wait 60
on 1 env JOB_COMPLETION_INDEX=0 "${pod[@]}" >"$work/pod" 2>&1 &
first_pod=$!
until on 3 bash -c 'echo "GET / HTTP/1.0" >/dev/tcp/h1/4000' 2>/dev/null; do sleep 0.05; done
expect 2 on 3 env RANK=1 WORLD_SIZE=2 MASTER_ADDR=h1 SLURM_JOB_ID=8 "${survey[@]}" --port 4000
says err '^braid: h1:4000 turned rank 1 away: rank 0 belongs to another job'
echo '198.18.100.1 job-0.pods' >>"$work/hosts"
wait "$first_pod" || fail "the first pod failed: $(<"$work/pod")"
followers_end 0
grep -q '"name": "h2"' "$work/pod" || fail 'the second pod took no part'

# A list of hosts, by name or by address, of which one never starts.
listed=("${survey[@]}" --hosts 'H1,198.18.100.2,h3' --wait 3)
follow 2 "${listed[@]}"
expect 1 on 1 "${listed[@]}"
followers_end 0
faults '["dead host h3"]'
json '(.faults[0].message | test("did not join H1:18517 within 3 s")) and (.transfers | length) >= 4'

# kill_after_a_round HOST
kill_after_a_round() {
  : >"$work/err"
  {
    until grep -q '^round 1' "$work/err"; do sleep 0.02; done
    ip netns pids "h$1" | xargs kill -KILL
  } &
}
longer=("$braid" survey --size 8K --time 0.4 --timeout 2 --tolerance 50 --json --hosts 'h[1-3]')
for host in 2 3; do follow "$host" "${longer[@]}"; done
kill_after_a_round 3
expect 1 on 1 "${longer[@]}"
followers_end 0 137
faults '["dead host h3"]'
json '.hosts[2].error | test("its rank has ended")'

for host in 2 3; do follow "$host" "${longer[@]}"; done
kill_after_a_round 1
expect 137 on 1 "${longer[@]}"
followers_end 1 1
grep -q '^braid: rank 2 lost its connection to rank 0 at h1:18517' "$work/followers" || fail 'no rank says why it ended'

# GPU memory, on the stand-ins.
standins=$TEST_BUILDDIR/tests/standin
[[ -e $standins/gpu/.libs/libmemory-verbs.so ]] || { echo 'SKIP: GPU memory needs the stand-in for verbs' && exit 0; }
export BRAID_BACKEND=ib NCCL_SOCKET_IFNAME=manage NCCL_IBVERBS_LIB=$standins/verbs/.libs/libverbs.so \
  LD_LIBRARY_PATH=$standins/gpu/cuda/.libs STANDIN_GPU_MEMORY=$standins/gpu/.libs/libmemory-verbs.so
on_gpu=("$braid" survey --size 64K --time 0.05 --timeout 20 --expect 1e-6 --json)
# gpu_survey STATUS WORDS-OF-HOST-2's-NIC SETTING OPTION...
gpu_survey() {
  rm -rf "$work/sys2"
  follow 2 env "STANDIN_NICS=manage $2" "STANDIN_SYSFS=$work/sys2" "$3" "${on_gpu[@]}" "${@:4}"
  expect "$1" on 1 env 'STANDIN_NICS=manage dmabuf=1' "STANDIN_SYSFS=$work/sys1" "${on_gpu[@]}" "${@:4}"
  followers_end 0
}
gpu_survey 0 peermem=1 A=1 --hosts h1,h2
json 'all(.transfers[]; .memory == "gpu") and [.hosts[].nics[].gpu] == [0, 0]'
gpu_survey 1 peermem=1 NCCL_GDR_FLUSH_DISABLE=1 --hosts h1,h2
json 'any(.faults[]; .kind == "corrupt" and .host == "h1" and .peer == "h2")'
gpu_survey 0 '' A=1 --hosts h1,h2
json 'all(.transfers[]; .memory == "host") and (.warnings[0] | test("^h2/manage reaches no GPU, unlike others"))'
gpu_survey 1 '' A=1 --hosts h1,h2 --memory gpu
json '.faults[0].message | test("GPU memory was asked for")'
