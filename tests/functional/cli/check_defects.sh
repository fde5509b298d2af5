#!/usr/bin/env bash
# braid check fails each seeded defect in the case that is meant to find it, and names the cause.
# shellcheck source-path=SCRIPTDIR source=../harness/common.bash
source "$TEST_SRCDIR/tests/functional/harness/common.bash"

while read -r defect abi name cause; do
  [[ $name == largest && -n $TEST_SANITIZER ]] && echo "SKIP: the largest message is too slow under a sanitizer" && continue
  timeout=20
  [[ $cause =~ ^(hung|made\ no) ]] && timeout=2
  STANDIN_DEFECT=$defect expect 1 "$braid" check --plugin "$standin" --abi "$abi" --case "$name" --timeout "$timeout"
  says out "^FAIL +v$abi +$name: .*$cause"
done <<'DEFECTS'
no_iflush                  6  table           has no iflush
plane_unset                12 properties      does not set planeId
newest_properties_for_all  8  properties      beyond the 64 bytes
same_names                 7  properties      two devices are named
rccl_log_levels            12 log_levels      NCCL reads level 4 as ABORT
joined_device_uncounted    9  joined_device   devices counts 2
accept_blocks              12 connect         hung for 2 s in accept
handle_too_long            12 connect         beyond the 128 bytes
comm_dies_with_listener    12 connect         ncclRemoteError
writes_device_handle       10 device_handle   4-byte channel id
keeps_config               11 traffic_class   in listen
finalize_cuts_all          11 contexts        ncclRemoteError
finalize_needs_context     11 null_context    crashed .* in finalize
reports_posted_size        12 short_messages  test reported 524288 bytes
pads_to_words              12 unaligned       written after the end
newest_receive_first       12 order           test reported
ignores_tags               12 groups          ncclInvalidUsage
writes_extra_sizes         12 groups          more than the 1 sizes
send_done_early            12 source_reuse    wrong byte
writes_before_irecv        12 early_write     written before its irecv
overflows_receive          12 oversize        overran a receive
size_has_28_bits           12 largest         test reported 0 bytes
few_requests               6  requests        made no progress .* as many receives
needs_sizes                12 null_sizes      crashed .* in test
keeps_stale_request        12 no_room         isend left \*request as it was
refusal_needs_test         12 retries         made no progress .* refused isend
dereg_drops_overlaps       12 registration    ncclRemoteError
close_drains               12 abort           written after its deregMr
close_waits_for_peer       12 dead_peer       hung for 2 s in close
sigpipe                    12 dead_peer       crashed \(Broken pipe\)
leaks_listener_on_abort    12 dead_peer       descriptors rose
leaks_descriptor           12 leaks           descriptors rose
leaks_thread               12 leaks           threads rose
thread_outlives_library    12 reload          threads rose
init_fails                 12 order           stand-in has no NIC
crashes                    12 order           crashed \(Aborted\) in isend
exits                      12 order           exited with status 0 in isend
hangs                      12 order           made no progress for 2 s while moving messages
wrong_byte                 12 order           wrong byte at offset
DEFECTS

# One failure does not stop the run.
STANDIN_DEFECT=crashes expect 1 "$braid" check --plugin "$standin" --case table,order --json
json '.passed == 7 and .failed == 7 and all(.cases[]; (.status == "fail") == (.name == "order"))'
