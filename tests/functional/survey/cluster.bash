# A cluster of network namespaces h1, h2 and so on, for real Open MPI and real TCP. Each host has the NICs
# rail0 and rail1, on a bridge each, and `manage` for the launcher. The test itself moves into namespaces of its own, with the
# bridges, so nothing reaches the machine's network and no process outlives it.
skip() {
  echo "SKIP: $*"
  exit 77
}

if [[ -z ${SURVEY_ISOLATED:-} ]]; then
  isolate=(unshare --net --mount --pid --fork --kill-child --mount-proc)
  [[ ${TEST_SANITIZER:-} != *thread* ]] || skip 'the survey has no threads of its own for TSan to watch'
  if [[ -z ${without_mpi:-} ]]; then
    [[ -e $TEST_PREFIX/lib/libbraid-mpi.so ]] || skip 'braid was built without MPI'
    [[ $(mpirun --version 2>&1) == *'Open MPI'* ]] || skip "Open MPI's mpirun is not installed"
  fi
  "${isolate[@]}" sh -ec 'mount -t tmpfs none /run; ip netns add h; ip netns exec h unshare --uts true
    ip link add switch type bridge; ip link add rail0 type veth peer name rail1
    tc qdisc add dev rail0 root tbf rate 1mbit burst 4k latency 1ms' ||
    skip 'cannot make network namespaces with bridges and tbf; that needs root and iproute2'
  SURVEY_ISOLATED=1 exec "${isolate[@]}" bash "$0" "$@"
fi

# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"
mount -t tmpfs none /run
# libfabric reads all of this in every process, which would be most of the work.
[[ ! -e /proc/kallsyms ]] || mount --bind /dev/null /proc/kallsyms
export SURVEY_NAMES=$work/names TMPDIR=$work NCCL_SOCKET_IFNAME=rail BRAID_BACKEND=tcp
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HWLOC_COMPONENTS=-gl,-opencl,-pci
unset BRAID_NICS

# So low that a busy CPU keeps up.
sound=16mbit
export slow=4mbit
handle=0
patience=1
[[ -z ${TEST_SANITIZER:-} ]] || patience=2

# shape HOST RAIL send|receive RATE (with a new handle, and so an empty queue)
shape() {
  local queue=(root handle "$((++handle)):" tbf rate "$4" burst 8k limit 1m)
  if [[ $3 == send ]]; then
    tc -n "h$1" qdisc replace dev "rail$2" "${queue[@]}"
  else
    tc qdisc replace dev "h$1-rail$2" "${queue[@]}"
  fi
}

# shape_nic HOST RAIL RATE
shape_nic() { shape "$1" "$2" send "$3" && shape "$1" "$2" receive "$3"; }

await_carrier() {
  until [[ $(ip -n "h$1" link show "$2") == *'state UP'* ]]; do sleep 0.05; done
}

# build_cluster HOSTS
build_cluster() {
  local -A subnets=([rail0]=0 [rail1]=1 [manage]=100)
  local host nic
  mkdir "$SURVEY_NAMES"
  ip link set lo up
  for nic in "${!subnets[@]}"; do ip link add name "$nic" up type bridge; done
  ip address add 198.18.100.254/24 dev manage
  for host in $(seq "$1"); do
    echo "h$host" >"$SURVEY_NAMES/$host"
    ip netns add "h$host"
    for nic in "${!subnets[@]}"; do
      echo "link add h$host-$nic up master $nic type veth peer name $nic netns h$host"
    done | ip -batch -
    for nic in "${!subnets[@]}"; do
      printf '%s\n' "address add 198.18.${subnets[$nic]}.$host/24 dev $nic" "link set $nic up" 'link set lo up'
    done | ip -n "h$host" -batch -
    shape_nic "$host" 0 "$sound"
    shape_nic "$host" 1 "$sound"
  done
  for host in $(seq "$1"); do for nic in "${!subnets[@]}"; do await_carrier "$host" "$nic"; done; done
}

# on HOST COMMAND...: runs the command there, under the host's name.
on() { "$TEST_SRCDIR/tests/functional/survey/login" "$1" "exec timeout 120 $(printf '%q ' "${@:2}")"; }

# The hosts then know each other's names.
name_hosts() {
  local host
  for host in "$SURVEY_NAMES"/*; do echo "198.18.100.${host##*/} $(<"$host") $(<"$host").site.test"; done >"$work/hosts"
  mount --bind "$work/hosts" /etc/hosts
}

# launch 'HOST...' OPTION...: a survey with a rank for each host in the list.
launch() {
  local list
  # shellcheck disable=SC2086 # One address for each word.
  list=$(printf '198.18.100.%s,' $1)
  shift
  timeout --kill-after 5 120 mpirun --host "${list%,}" --bind-to none --mca rtc ^hwloc --mca pml ob1 --mca btl tcp,self \
    --mca osc ^ucx --mca btl_tcp_if_include manage --mca oob_tcp_if_include manage --mca routed direct \
    --mca plm_rsh_agent "$TEST_SRCDIR/tests/functional/survey/login" --mca plm_rsh_no_tree_spawn 1 \
    --mca odls_base_sigkill_timeout 0 "$braid" survey --size 8K --time "${length:-0.15}" --timeout "$patience" \
    --tolerance 50 "$@" </dev/null
}

# finds 'HOST...' FAULT...: the survey names exactly these faults, each as `kind scope host/nic direction`.
finds() {
  local hosts=$1 found
  shift
  expect $(($# > 0)) launch "$hosts" --json
  found=$(jq -r '[.faults[] | "\(.kind) \(.scope) \([.host, .nic, .peer | values] | join("/")) \(.direction)"] | join(";")' \
    "$work/out")
  jq -r '.faults[].message, "\(.rounds) rounds and \(.retests) retests"' "$work/out"
  [[ $found == "$(IFS=';' && echo "$*")" ]] || fail "it found \"$found\", and not \"$*\""
}
