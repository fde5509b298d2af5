#!/usr/bin/env bash
# braid qualify between two hosts, and the dead rails that it and braid bench report.
without_mpi=1
# shellcheck source-path=SCRIPTDIR source=cluster.bash
source "$TEST_SRCDIR/tests/functional/survey/cluster.bash"
sound=1gbit
build_cluster 2
echo falcon7 >"$SURVEY_NAMES/1"
echo heron9 >"$SURVEY_NAMES/2"
name_hosts
cd "$work"
unset RANK WORLD_SIZE "${!SLURM_@}" "${!PMI@}"
export BRAID_NICS=rail0+rail1
quick=(--abi 12 --case 'order,gpu_address' --sizes '8,16K' --rounds 1 --time 0.02)

# qualifies STATUS OPTION...: $second holds settings for the second host.
second=()
qualifies() {
  on 2 env "${second[@]}" "$braid" qualify --hosts falcon7.site.test,heron9 "${quick[@]}" "${@:2}" >second 2>&1 &
  expect "$1" on 1 "$braid" qualify --hosts falcon7.site.test,heron9 "${quick[@]}" "${@:2}"
  wait $! || fail "the second host failed: $(<second)"
  [[ ! -s second ]] || fail "the second host spoke: $(<second)"
  cat out
}
report() { cp braid-qualify.json out && json "$1"; }

# The present plugin is found where NCCL would find it. Secrets are planted where a report quotes values.
mkdir -p home/ana/lib
cp "$TEST_BUILDDIR/tests/standin/gpu/.libs/libnccl-net-staging.so" home/ana/lib/libnccl-net.so
(
  export HOME=$work/home/ana LD_LIBRARY_PATH=$work/home/ana/lib:$TEST_PREFIX/lib STANDIN_GPU=count=0 NCCL_NET=staging
  export HF_TOKEN=hf_0123456789 UNRELATED=private-words NCCL_IB_HCA=xhf_0123456789x NCCL_IB_ADDR_RANGE=2001:db8:5::/64
  export USER=alicia NCCL_IBVERBS_LIB=/scratch/alicia_llm/verbs-alicia
  second=(AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI NCCL_IB_HCA=wJalrXUtnFEMI)
  qualifies 0 --memory host
)
says out '^braid .* between falcon7 and heron9$'
says out '^ok +doctor +heron9: no fault'
says out '^ok +conformance +falcon7: 1 case passed$'
says out '^untested +gpu +heron9: device 0 moved no GPU memory: --memory is host$'
says out '^ok +speed +device 0, rail0\+rail1, moved .* of host memory in messages of 16K'
says out '^ +16K( +[0-9.e+-]+ +[0-9.e+-]+ +[0-9.]+x){2}$'
report '.format == 1 and .faults == 0 and [.hosts[].name] == ["host-a", "host-b"]'
never_says out 'falcon|heron|site\.test|198\.18|2001:db8|hf_0123|wJalr|private-words|home/ana|alicia'
# shellcheck disable=SC2016 # The report has these dollar signs.
json '[.hosts[].info.report.settings.NCCL_IB_HCA.value] == ["x$HF_TOKENx", "$AWS_SECRET_ACCESS_KEY"]'
json '[.hosts[].info.report.network.devices[0].nics[].address] | add
  | test("^(net[0-9]+).1/24(?!\\1)(net[0-9]+).1/24\\1.2/24\\2.2/24$")'
json '.benchmarks[0] | .against == "~/lib/libnccl-net.so" and [.steps[0].report.plugins[].name] == ["staging", "braid"]'
json '.benchmarks[0].steps[0].report.plugins[1] | .failovers == 0 and .bad_rails == []'
promised_keys qualify 'del(.hosts[] | (.info, .doctor, .checks[]) | .report[]) | del(.benchmarks[].steps[].report[])'

# A present plugin that fails is no fault of braid's. Hosts that differ are, and each further device is measured.
second=(BRAID_NICS=rail0 STANDIN_DEFECT=init_fails)
BRAID_NICS=rail0,rail1 qualifies 1 --against "$standin"
says out '^FAULT +hosts +they have different numbers of devices: 2 and 1'
says out '^untested +speed +the comparison with .*standin.so failed: .*stand-in has no NIC'
says out '^ok +speed +device 0, rail0,'
says out 'falcon7: device 1 moved no GPU memory: the device does not take GPU memory$'

second=()
shape_nic 2 1 40mbit
BRAID_NICS=rail0,rail1 qualifies 1 --against none
says out '^FAULT +rails +device 1 moved .* and device 0 of the same speed'
shape_nic 2 1 "$sound"

# A driver that hangs.
second=("LD_LIBRARY_PATH=$TEST_BUILDDIR/tests/standin/gpu/cuda/.libs:$TEST_PREFIX/lib" STANDIN_GPU=hangs=1)
qualifies 1 --against none --timeout 1
says out '^FAULT +settings +heron9: it did not run: it did not end'

# A rail that is dead from the start. The switch drops its frames, and it keeps its carrier.
second=()
ip link set h2-rail1 nomaster
qualifies 1 --against none
says out '^FAULT +rails +rail falcon7/rail1 -> heron9/rail1 was down'
says out '^untested +speed +braid was compared with no other plugin: --against is none$'
never_says out 'FAULT.*rail0'
report '.faults > 0 and any(.findings[]; .detail | test("^rail host-a/rail1 -> host-b/rail1"))'
ip link set h2-rail1 master rail1

# A rail that dies while bench runs.
on 1 "$braid" bench --listen falcon7:4000 >first 2>/dev/null &
listener=$!
: >err
{
  until grep -q '^round 1/1' err; do sleep 0.02; done
  ip link set h2-rail0 nomaster
} &
expect 0 on 2 "$braid" bench --connect falcon7:4000 --sizes 128K,128K,128K --depth 2 --rounds 1 --time 0.2 --json
json '.plugins[0] | .failovers > 0 and all(.bad_rails[]; .down and (.from, .to | endswith("/rail0")))'
wait "$listener"
mv first out
says out '^  rail heron9/rail0 -> falcon7/rail0 was down, after 1 failover$'

expect 2 "$braid" qualify
says err '^braid: no launcher has started this'
expect 2 "$braid" qualify --hosts a,b,c --rank 0
says err 'two hosts, and has 3 ranks'
for bad in '--case odrer' '--sizes 2G' '--against absent.so' '-o absent/report.json'; do
  expect 2 on 1 "$braid" qualify --hosts falcon7,heron9 "${bad% *}" "${bad#* }"
  says err "^braid: .*${bad#* }"
done
expect 1 on 1 "$braid" qualify --hosts falcon7,heron9 --wait 0.1
says err '^braid: heron9: it did not join falcon7:18517 within 0.1 s'
