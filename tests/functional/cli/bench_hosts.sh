#!/usr/bin/env bash
# braid bench between a side that listens and one that connects.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

listen() {
  : >"$work/listener.err"
  timeout 120 "$braid" bench --plugin "$standin" --listen 127.0.0.1:0 --json "$@" \
    >"$work/listener.out" 2>"$work/listener.err" &
  listener=$!
  until endpoint=$(grep -Eo '127.0.0.1:[1-9][0-9]*' "$work/listener.err"); do
    kill -0 "$listener"
    sleep 0.05
  done
  connect=("$braid" bench --plugin "$standin" --connect "$endpoint" --sizes '8,64K' --rounds 2 --time 0.01 --json)
}

listener_ends() {
  expect "$1" wait "$listener"
  mv "$work/listener.out" "$work/out"
  mv "$work/listener.err" "$work/err"
}

# The listener takes the other side's plan, and both report the same figures, whatever their ABI versions.
listen --abi 6
expect 0 "${connect[@]}" --depth 16
figures=$(jq -c '.plugins[0].sizes' "$work/out")
listener_ends 0
json ".hosts == 2 and .rounds == 2 and .plugins[0].abi == 6 and .plugins[0].sizes == $figures"
json '[.plugins[0].sizes[].bytes] == [8, 65536]'

STANDIN_DEFECT=wrong_byte listen
expect 1 "${connect[@]}"
listener_ends 1
says err 'wrong byte'

listen
expect 2 "$braid" bench --plugin "$standin" --listen "$endpoint"
says err 'cannot listen on .*in use'
expect 2 "${connect[@]}" --plugin "$standin"
says err 'this host has 2 plugins and the other has 1'
listener_ends 2

listen
printf '%32s' 'some other program' >"/dev/tcp/${endpoint/://}"
listener_ends 2
says err 'the other side is not braid bench'

# A port that is bound but not listening refuses like a free one, and no other test can take it.
coproc python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); input(f"{s.getsockname()[1]}\n")'
read -r port <&"${COPROC[0]}"
endpoint=127.0.0.1:$port
expect 1 "$braid" bench --plugin "$standin" --connect "$endpoint" --timeout 2
echo >&"${COPROC[1]}"
says err "cannot connect to $endpoint: Connection refused"
