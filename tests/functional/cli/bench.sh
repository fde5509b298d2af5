#!/usr/bin/env bash
# braid bench reports sound figures for a correct plugin, and a cause for a broken one.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

bench=("$braid" bench --plugin "$standin" --time 0.01)

expect 0 "${bench[@]}" --sizes 0,5,64K,1MiB --rounds 3 --abi 6 --depth 32 --json
json '.hosts == 1 and .rounds == 3 and .plugins[0].name == "standin" and .plugins[0].abi == 6'
json '[.plugins[0].sizes[].bytes] == [0, 5, 65536, 1048576]'
json 'all(.plugins[0].sizes[].latency_us; .min > 0 and [.min, .median, .max] == (.rounds | sort))'
json 'all(.plugins[0].sizes[];
          .gigabytes_per_second.median - .messages_per_second.median * .bytes / 1e9 | fabs < 1e-6)'
says err '^round 3/3 +standin +1 MiB'
never_says err 'stand-in uses'

expect 0 "${bench[@]}" --sizes 8 --rounds 1 --verbose
says err '^plugin info: stand-in uses Unix sockets$'
expect 0 env NCCL_DEBUG=INFO "${bench[@]}" --sizes 8 --rounds 1
says err '^plugin info: '

# Two plugins take turns, and the second is compared with the first.
expect 0 "${bench[@]}" --plugin "$standin" --sizes 1K --rounds 2 --json
[[ $(awk '{printf "%s ", $3}' "$work/err") == '1:standin 2:standin 2:standin 1:standin ' ]] || fail 'the order is wrong'
json '[.plugins[].sizes[0].latency_us] | .[0].ratio == 1 and (.[1].ratio - .[1].median / .[0].median | fabs < 1e-9)'
expect 0 "${bench[@]}" --plugin "$standin" --sizes 1K --rounds 2
says out 'size +1:standin +spread +2:standin +spread +ratio$'
says out '^ +1 KiB( +[0-9.]+ +[0-9]+%){2} +[0-9.]+x$'

# catches DEFECT REGEX OPTION...
catches() {
  STANDIN_DEFECT=$1 expect 1 "$braid" bench --plugin "$standin" --sizes 64 "${@:3}"
  says err "^braid: $standin: $2"
  [[ ! -s $work/out ]] || fail 'a failed run gave figures'
}
catches wrong_byte 'wrong byte at offset 32 of message 0 of 64 bytes$'
catches late_wrong_byte 'wrong byte at offset 32 of message'
# The timed batches must last until the one wrong message, however slow the machine.
catches one_wrong_tail 'wrong byte at an end of message' --time 600
catches crashes 'crashed \(Aborted\) in isend$'
catches exits 'exited with status 0 in isend$'
catches hangs 'made no progress for 2 s while moving messages$' --timeout 2
catches init_fails 'init returned ncclSystemError after the warning "stand-in has no NIC"$'
says err '^plugin warning: stand-in has no NIC$'
