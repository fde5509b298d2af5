#!/usr/bin/env bash
# braid info, and nccl.conf as every subcommand reads it.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

skip() {
  echo "SKIP: $*"
  exit 77
}
! grep -Eqs '^(BRAID_|FI_|OFI_|NCCL_SOCKET_)' /etc/nccl.conf || skip "/etc/nccl.conf would change the results"

unset "${!BRAID_@}" "${!NCCL_@}" "${!FI_@}" "${!OFI_NCCL_@}"
conf=$work/nccl.conf
export BRAID_NICS=lo NCCL_CONF_FILE=$conf

# Each of the four origins.
printf '%s\n' '# Ours' BRAID_PATHS=3 BRAID_NICS=absent0 BRAID_WORKER=1 'BRAID_MOVER = tagged' >"$conf"
expect 0 "$braid" info
says out "^braid $(cat "$TEST_SRCDIR/VERSION") on "
says out '^  tcp +in use +kernel sockets'
says out '^  0 +lo +127.0.0.1/[0-9]+ +10 Gb/s'
says out "^  BRAID_PATHS +3 +$conf:2$"
says out '^  BRAID_NICS +lo +environment$'
says out '^  BRAID_PEER_TIMEOUT +120s +default$'
says out '^  BRAID_MOVER +write +automatic'
# Settings that are set always show. Of the others, only the main ones of the back end in use do, until all are asked for.
never_says out 'NCCL_IB_|BRAID_TRACE'
shown=$(sed -n '/^Settings/,$p' "$work/out" | grep -Ec '^  [A-Z0-9]+_')
hidden=$(sed -n 's/^  \([0-9]*\) more are not set.*--all.*/\1/p' "$work/out")
expect 0 "$braid" info --all
says out '^  NCCL_IB_RETRY_CNT +7 +default$'
[[ $(sed -n '/^Settings/,$p' "$work/out" | grep -c '^  ') == $((shown + hidden)) ]] || fail 'the count of the rest is wrong'
expect 0 env NCCL_IB_TC=96 "$braid" info
says out '^  NCCL_IB_TC +96 +environment$'
says err "^braid: warning: $conf:4: .*did you mean BRAID_WORKERS"
says err "^braid: warning: $conf:5: .*no effect.*blanks"

expect 0 env BRAID_CHUNK_SIZE=64k "$braid" info --json
json '.network | .backend == "tcp" and .paths == 3 and .chunk_bytes == 65536 and .devices[0].nics[0].name == "lo"'
json '.settings.BRAID_WORKERS.value == (.network.workers | tostring)'
json '.settings | all(.valid)'
json '.settings | with_entries(select(.key | test("IB|MRC|IFNAME|EFA|TUNER|GIN|^FI_|TRACE$|PORTS|FLUSH|IONIC|MLX5") | not)) | length == 16 and all(.value != null)'
json '[.backends[] | .detail != ""] | all'
json '[.backends[] | select(.name | test("^(cxi|efa|ofi)$")) | .usable] == [false, false, false]'
json '(.warnings | length) == 2 and .errors == []'

# Every bad setting is named, and the rest is still shown.
echo BRAID_PATHS=0 >"$conf"
expect 2 env BRAID_MOVER=$'pigeon\e[2J\xff' "$braid" info
says err "^braid: $conf:1: BRAID_PATHS=0 is not valid"
says err '^braid: BRAID_MOVER=pigeon\?'
says out 'BRAID_PATHS +0 .*not valid'
says out '^  0 +lo '

echo BRAID_NICS=absent0 >"$conf"
expect 2 env -u BRAID_NICS "$braid" info --json
says err "^braid: $conf:1: BRAID_NICS names \"absent0\""
json '.network == null and (.settings.BRAID_NICS.valid | not) and any(.backends[].nics[]; .name == "lo")'
expect 2 env BRAID_BACKEND=cxi "$braid" info
says out '^  tcp +usable'

# The file's lines reach libfabric too. TCP needs no provider, and is the last resort.
echo FI_PROVIDER=absent >"$conf"
expect 0 env -u BRAID_NICS "$braid" info
says out '^  tcp +in use'
says err 'warning: FI_PROVIDER leaves .* no usable provider.*uses TCP'
expect 0 env BRAID_BACKEND=tcp "$braid" info
says out '^  tcp +in use'

mkdir "$work/bin"
cp "$braid" "$work/bin/"
expect 1 "$work/bin/braid" info
says out '^  tcp +unusable .*/lib/libbraid-tcp.so.*No such file'
says err 'libnccl-net-braid.so is missing'

# The other subcommands pass the file's lines on to the plugin, and warn alike.
printf '%s\n' BRAID_PATHS=0 'export BRAID_WORKERS=1' >"$conf"
expect 1 "$braid" bench --sizes 8 --rounds 1 --time 0.01
says err 'BRAID_PATHS=0 is not valid'
says err "^braid: warning: $conf:2: .*export"

mkfifo "$work/pipe"
for command in bench check info; do
  expect 2 env NCCL_CONF_FILE="$work/pipe" timeout 60 "$braid" "$command"
  says err 'pipe is not a regular file'
done
says out '^Settings'
expect 2 "$braid" info --no-such-flag
says err 'braid info --help'
